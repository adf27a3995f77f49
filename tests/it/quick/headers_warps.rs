//! The rules for ROCm 7's warps, which must agree with a real compiler.

use crate::diagnosis::explains;
use crate::quick::headers::places;
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

/// Each sample follows an include of HIP, and ROCm 7 rejects those that are marked.
const SAMPLES: [(bool, &str); 24] = [
    (true, "__device__ int f(int v) { return __shfl_down_sync(0xffffffff, v, 1); }"),
    (true, "#define ALL (~0u)\n__device__ int f(int v) { return __any_sync(ALL, v); }"),
    (true, "__device__ int f(const unsigned mask, int v) { return __shfl_sync(mask, v, 0); }"),
    (true, "__device__ void f() { __syncwarp(0xFFFFFFFFU); }"),
    (true, "#ifndef TO_HIP\n#define TO_HIP\n__device__ void f() { __syncwarp(1); }\n#endif"),
    (false, "#ifndef __AMDGCN__\n__device__ void f() { __syncwarp(1); }\n#endif"),
    (false, "void g() { int m; }\n__device__ void f() { size_t a, m = 1; __syncwarp(m); }"),
    (false, "__device__ void f(size_t m) { for (int m = 0; m < 2; m++) {} __syncwarp(m); }"),
    (true, "static __device__ inline void __syncwarp() {}"),
    (true, "__device__ unsigned long long __activemask() { return 1; }"),
    (true, "__device__ constexpr int lanes() { return warpSize; }\nstatic_assert(lanes() > 1);"),
    (true, "#define WARPS (1024 / warpSize)\n__global__ void f() { __shared__ int a[WARPS]; }"),
    (true, "__global__ void f() { const int n = warpSize; __shared__ int a[n]; }"),
    (true, "template <int N> __device__ void g() {}\n__device__ void f() { g<warpSize>(); }"),
    (false, "__device__ int f(int v) { return __shfl_down_sync(~0ull, v, 1); }"),
    (false, "__device__ int f(int v) { return __shfl_sync(0xffffffffffffffff, v, 0); }"),
    (false, "__device__ int f(unsigned long long mask, int v) { return __any_sync(mask, v); }"),
    (false, "__device__ int f(int v) { return __all_sync(__activemask(), v); }"),
    (false, "#if HIP_VERSION_MAJOR < 7\n__device__ void __syncwarp() {}\n#endif"),
    (
        false,
        "#if HIP_VERSION < 60500000 || defined(HIP_DISABLE_WARP_SYNC_BUILTINS)\n\
         __device__ void __syncwarp() {}\n#endif",
    ),
    (false, "namespace own { __device__ void __syncwarp() {} }"),
    (false, "#ifdef __CUDA_ARCH__\n__device__ int f(int v) { return __any_sync(1, v); }\n#endif"),
    (
        false,
        "#define __any_sync(m, v) __any(v)\n__device__ int f(int v) { return __any_sync(1, v); }",
    ),
    (false, "#define LANES warpSize\n__device__ int f(int v) { return v % LANES; }"),
];

fn project_with(sample: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.write("a.hip", format!("#include <hip/hip_runtime.h>\n{sample}\n"));
    repo
}

#[test]
fn the_marked_samples_are_reported_from_rocm_7_on() {
    for (is_rejected, sample) in SAMPLES {
        let repo = project_with(sample);
        assert_eq!(places(&repo, "").len(), usize::from(is_rejected), "{sample}");
        assert!(places(&repo, "--max-rocm 6.4").is_empty(), "{sample}");
    }
}

#[test]
fn a_project_that_turns_the_functions_off_or_a_file_for_cuda_alone_has_no_error() {
    let repo = project_with(SAMPLES[0].1);
    repo.write("cuda/b.cu", SAMPLES[0].1).write("hip/b.cpp", "").write("c.cu", SAMPLES[0].1);
    assert_eq!(places(&repo, ""), ["a.hip:2 error", "c.cu:1 warning"]);
    repo.write("CMakeLists.txt", "add_compile_definitions(HIP_DISABLE_WARP_SYNC_BUILTINS)");
    assert!(places(&repo, "").is_empty());
    repo.append("CMakeLists.txt", "\noption(HIP_DISABLE_WARP_SYNC_BUILTINS \"\" OFF)");
    repo.write("cuda/b.cu", repo.read("a.hip"));
    assert_eq!(places(&repo, ""), ["a.hip:2 warning", "c.cu:1 warning", "cuda/b.cu:2 warning"]);
}

#[test]
#[ignore = "needs ROCm 7; scripts/test-current.sh runs it"]
fn rocm_7_rejects_exactly_the_marked_samples() {
    for (is_rejected, sample) in SAMPLES {
        let rocm = project_with(sample);
        let run = rocm
            .bash("hipcc -std=c++17 --offload-arch=gfx90a --cuda-device-only -fsyntax-only a.hip");
        assert_eq!(run.code != 0, is_rejected, "{sample}\n{}", run.output());
    }
    for (sample, cure) in [(0, "only a 64-bit mask;"), (10, "warpSize is no constant;")] {
        let rccl = checkout_that_runs("hipcc --offload-arch=gfx90a -fsyntax-only a.hip");
        rccl.write("a.hip", project_with(SAMPLES[sample].1).read("a.hip"));
        explains(&rccl, "$XTASK build rccl", "a.hip:", cure);
    }
}
