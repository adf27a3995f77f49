"""Kernels of the shape that RCCL generates today: from nothing, after a header edit, and for fewer GPUs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .builds import use_amd_layout
from .measure import CORES, PROJECT, XTASK, cpu_timed, report, run

COMMON = """#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <map>
#include <string>
#include "comm.h"
"""
COLLECTIVE = """template <int N> __device__ void ring(float* sum, const float* part) {
#pragma unroll
  for (int i = 0; i < 32; i++) sum[threadIdx.x + i * 64] += sinf(part[i]) * N;
}
"""


def project(name: str, kernels: int) -> None:
    """Each kernel is a common header, its collective's header and one function."""
    shutil.copytree(PROJECT / "tests/fixtures/rccl-steps", name)
    run(f"sed -i 's/-nogpuinc //' {name}/src/CMakeLists.txt")
    files = {"comm.h": "struct comm;\n", "device/common.h": COMMON, "device/all_reduce.h": COLLECTIVE}
    for number in range(kernels):
        function = (
            f"__device__ __attribute__((used)) void f{number}(float* a, float* b) {{ ring<{number + 2}>(a, b); }}"
        )
        files[f"device/kernel{number}.cc"] = f'#include "common.h"\n#include "all_reduce.h"\n{function}\n'
    for file, text in files.items():
        Path(name, "src", file).write_text(text)


def measure() -> None:
    use_amd_layout()
    name = "kernels"
    project(name, 40)
    plain = f"{name}-plain"

    def ours(gpus: str, more: str = "") -> float:
        return cpu_timed(f"{XTASK} build rccl --ninja --gpu-targets {gpus} -j {CORES} --source {name} {more}")

    def with_cmake(more: str = "") -> float:
        return cpu_timed(
            f"rm -rf {plain}; cmake -G Ninja -S {name} -B {plain} --toolchain toolchain-linux.cmake "
            f"-DCMAKE_BUILD_TYPE=Release {more}; ninja -C {plain} -j {CORES}"
        )

    print("Kernels that share their headers, in CPU time against plain CMake and Ninja from nothing:")
    from_nothing = with_cmake()
    for flag in ("", "--precompile-headers"):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
        report(f"  from nothing {flag}".rstrip(), ours("gfx90a", flag), from_nothing)
        with Path(name, "src/comm.h").open("a") as header:
            header.write(f"struct unused{header.tell()};\n")
        report("    after a header edit that changes no kernel", ours("gfx90a", flag), from_nothing)
    linked = "-DENABLE_DEVICE_LINKER=OFF"
    ours("gfx90a,gfx908", linked)
    report("  with a -fgpu-rdc link, one GPU after it and another", ours("gfx90a", linked), with_cmake(linked))
