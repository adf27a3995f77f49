"""RCCL- and rocFFT-shaped projects with 100 HIP files, built with this machine's HIP."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from .measure import CORES, PROJECT, XTASK, medians, report, run, seconds, timed

COMMIT = "git -c user.name=benchmark -c user.email=benchmark@localhost commit -qam"


def kernel(number: int, factor: int) -> str:
    return f"#include <hip/hip_runtime.h>\n__global__ void scale{number}(float* x) {{ x[threadIdx.x] *= {factor}; }}\n"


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
    edited = project("rccl", "rccl", "src")
    ours = f"{XTASK} build rccl --source rccl -j {CORES}"
    wipe_and_build = (
        f"rm -rf plain; cmake -S rccl -B plain -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER={compiler()}"
    )

    def after_an_edit(number: int) -> float:
        edited.write_text(kernel(0, 10 + number))
        return timed(ours)

    run(ours)
    script = timed(f"{wipe_and_build}; make -C plain -j {CORES}")
    report("RCCL, clean rebuild after one edit, against no cache", medians(5, after_an_edit)[0], script)

    run(f"{ours} --incremental")
    idle = medians(
        21,
        lambda _: timed(f"{ours} --incremental"),
        lambda _: timed(f"cmake --build rccl/build/release -j {CORES}"),
    )
    report("RCCL, --incremental with nothing to do, against cmake --build", *idle)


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
