"""RCCL- and rocFFT-shaped projects with many HIP files, built with this machine's HIP."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from .measure import CORES, PROJECT, XTASK, cpu_timed, medians, report, run, seconds, timed

COMMIT = "git -c user.name=benchmark -c user.email=benchmark@localhost commit -qam"
RCCL_KERNELS = 30


def kernel(number: int, factor: int) -> str:
    return f"#include <hip/hip_runtime.h>\n__global__ void scale{number}(float* x) {{ x[threadIdx.x] *= {factor}; }}\n"


def collective(number: int) -> str:
    """Unrolled, so that generating its GPU code takes time, as RCCL's does."""
    return f"""#include <hip/hip_runtime.h>
__device__ __attribute__((used)) void ncclDevFunc{number}(float* sum, const float* part) {{
#pragma unroll
  for (int i = 0; i < 32; i++) sum[threadIdx.x + i * 64] += sinf(part[i]) * {number + 2};
}}
"""


def project(fixture: str, name: str, sources: str) -> Path:
    shutil.copytree(PROJECT / "tests/fixtures" / fixture, name)
    for number in range(99):
        Path(name, sources, f"kernel{number}.cpp").write_text(kernel(number, 2))
    return Path(name, sources, "kernel0.cpp")


def compiler() -> str:
    """The one that the tool chooses, so that both sides use the same."""
    items = json.loads(run(f"{XTASK} doctor --json"))["items"]
    return str(next(item for item in items if item["name"] == "HIP compiler")["detail"].split()[0])


def rccl() -> None:
    use_amd_layout()
    rccl_shape("rdc", "--no-device-linker", "-DENABLE_DEVICE_LINKER=OFF")
    rccl_shape("driver", "", "")


def use_amd_layout() -> None:
    """RCCL's driver needs a clang of its own, which a distribution's HIP keeps behind hipcc."""
    if Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "bin/amdclang++").exists():
        return
    said = run("HIPCC_VERBOSE=1 hipcc --offload-arch=gfx90a --version")
    clang = next(word.strip('"') for word in said.split() if "clang++" in word)
    bitcode = run("find /usr/lib -name ocml.bc -printf %h -quit")
    run(
        f"mkdir -p rocm/bin rocm/.info rocm/include rocm/share; cd rocm; ln -s {clang} bin/amdclang++; "
        f"ln -s $(dirname {bitcode}) amdgcn; ln -s /usr/include/hip include; ln -s /usr/share/hip share; "
        "ln -s /usr/share/hip/version bin/.hipVersion; hipconfig --version >.info/version"
    )
    os.environ["ROCM_PATH"] = str(Path("rocm").resolve())


def rccl_shape(name: str, flag: str, option: str) -> None:
    """`flag` is the tool's, and `option` says the same to CMake."""
    shutil.copytree(PROJECT / "tests/fixtures/rccl-steps", name)
    run(f"sed -i 's/-nogpuinc //' {name}/src/CMakeLists.txt")
    for number in range(RCCL_KERNELS):
        Path(name, f"src/device/kernel{number}.cc").write_text(collective(number))
    run(f"cd {name}; git init -q; git add .; {COMMIT} first")
    ours = f"{XTASK} build rccl --ninja --gpu-targets gfx90a -j {CORES} {flag} --source {name}"
    plain = f"{name}-plain"

    def after_a_host_edit(line: str) -> float:
        with Path(name, "src/init.cc").open("a") as source:
            source.write(f"int edit{source.tell()}() {{ return 1; }}\n")
        return cpu_timed(line)

    def with_ccache_alone() -> float:
        options = f"--toolchain toolchain-linux.cmake -DCMAKE_BUILD_TYPE=Release {option}"
        return after_a_host_edit(
            f"rm -rf {plain}; cmake -G Ninja -S {name} -B {plain} {options} -DCMAKE_CXX_COMPILER_LAUNCHER=ccache; "
            f"ninja -C {plain} -j {CORES}"
        )

    from_nothing = cpu_timed(ours)
    with_ccache_alone()
    clean, alone = medians(3, lambda _: after_a_host_edit(ours), lambda _: with_ccache_alone())
    print(f"RCCL with {'a -fgpu-rdc link' if option else 'a kernel driver'}, in CPU time:")
    report("  a clean rebuild after a host edit, against a build from nothing", clean, from_nothing)
    report("  the same, against ccache alone", clean, alone)
    run(f"git -C {name} worktree add -q --detach ../{name}-second")
    report("  a second worktree, against a build from nothing", cpu_timed(f"{ours}-second"), from_nothing)

    run(f"{ours} --incremental")
    idle = medians(21, lambda _: timed(f"{ours} --incremental"), lambda _: timed(f"ninja -C {name}/build/release"))
    report("  --incremental with nothing to do, against Ninja, in wall time", *idle)


def rocfft() -> None:
    edited = project("rocfft", "repo", "library")
    rounds = 7
    run(f"cd repo; git init -q; git add .; {COMMIT} first; git tag first")
    for number in range(rounds):
        edited.write_text(kernel(0, 10 + number))
        run(f"cd repo; {COMMIT} next; git tag next{number}")
    ours = f"{XTASK} perf-build rocfft --repo repo --gpu-targets gfx90a -j {CORES}"

    def from_a_clone(name: str, commit: str) -> str:
        options = f"-DCMAKE_CXX_COMPILER={compiler()} -DBUILD_CLIENTS_BENCH=ON -DGPU_TARGETS=gfx90a"
        return (
            f"git clone -q repo {name}; cd {name}; git checkout -q {commit}; mkdir build; cd build; "
            f"cmake -G Ninja {options} -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_INSTALL_PREFIX=$PWD/../out ..; "
            "ninja; ninja install; cp clients/staging/* ../out"
        )

    run(f"{ours} first; {from_a_clone('warm', 'first')}")
    one_more, limit = medians(
        rounds,
        lambda n: timed(f"{ours} next{n}"),
        lambda n: timed(f"cd warm; git checkout -q next{n}; ninja -C build install"),
    )
    report("rocFFT, one more commit, against build.py's procedure", one_more, timed(from_a_clone("fresh", "next0")))
    report("  against git checkout && ninja install in a warm tree", one_more, limit)
    print(f"rocFFT, a commit that is already built: {seconds(medians(11, lambda _: timed(f'{ours} first'))[0])}")
