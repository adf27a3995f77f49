"""Builds on a real Slurm, whose two nodes are processes of this machine."""

from __future__ import annotations

import getpass
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import kernels
from .builds import use_amd_layout
from .measure import PROJECT, XTASK, report, run

SLOTS = 64
SLEEP = 20
SLEEPING_COMPILES = 8 * SLOTS


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def slurm(name: str, cpus: int) -> Iterator[None]:
    """Each node has one real core, and claims `cpus`."""
    top = Path(name).resolve()
    run(f"mkdir {top}; cd {top}; mkdir state spool-one spool-two; head -c 128 /dev/urandom >key; chmod 600 key")
    values = dict(zip(("CONTROLLER", "ONE", "TWO"), map(str, free_ports(3))))
    settings = (PROJECT / "tests/fixtures/slurm.conf").read_text()
    for word, value in {**values, "USER": getpass.getuser(), "DIR": str(top), "CPUS": str(cpus)}.items():
        settings = settings.replace(f"@{word}@", value)
    (top / "slurm.conf").write_text(settings)
    os.environ["SLURM_CONF"] = str(top / "slurm.conf")
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:

        def start(line: str) -> None:
            command = ["sh", "-c", f"PATH=$PATH:/usr/sbin exec {line} >>log 2>&1"]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=top)).terminate)

        start(f"munged -F -f --key-file=key --socket={top}/munge.socket --pid-file=munge.pid --seed-file=seed")
        run(f"timeout 60 sh -c 'until test -e {top}/munge.socket; do sleep 0.1; done'")
        start("slurmctld -D")
        start(f"taskset -c {cores[0]} slurmd -D -N one")
        start(f"taskset -c {cores[-1]} slurmd -D -N two")
        run("timeout 60 sh -c 'until test \"$(sinfo -h -o %t)\" = idle; do sleep 0.1; done'")
        yield


def compile_seconds(line: str) -> float:
    """The wall time of the step that compiles."""
    finished = json.loads(run(f"{XTASK} {line} --ninja --gpu-targets gfx90a --reporter json").splitlines()[-1])
    if fallen_back := [fact for fact in finished["facts"] if fact["label"] == "compiled here"]:
        raise RuntimeError(fallen_back)
    return float(next(step["seconds"] for step in finished["steps"] if step["name"] == "compile"))


def two_nodes() -> None:
    kernels.project("kernels", 40)
    line = "build rccl --source kernels --no-compiler-cache --slurm -j"
    with slurm("small", 1):
        one, two = (compile_seconds(f"{line} {nodes}") for nodes in (1, 2))
    report("Two Slurm nodes of one core against one, in wall time", two, one)


def sleeping_compiler() -> None:
    Path("sleepy").mkdir()
    for number in range(SLEEPING_COMPILES):
        Path(f"sleepy/unit{number}.c").write_text(f"int unit{number};\n")
    Path("sleepy/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(sleepy C)\n"
        "file(GLOB units *.c)\nadd_library(all_units ${units})\n"
    )
    compiler = Path("sleeping-cc").resolve()
    compiler.write_text(f'#!/bin/sh\ncase "$*" in *"-###"*) ;; *unit*.c*) sleep {SLEEP};; esac\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    with slurm("large", SLOTS // 2):
        before = sum(os.times()[2:4])
        started = time.perf_counter()
        taken = compile_seconds(f"build project --source sleepy --slurm -j {SLOTS} -DCMAKE_C_COMPILER={compiler}")
        whole, here = time.perf_counter() - started, sum(os.times()[2:4]) - before
    busy = SLEEPING_COMPILES * SLEEP / SLOTS / taken
    print(f"{SLOTS} slots with a compiler that sleeps for {SLEEP} s: {busy:.0%} busy, in a run of {whole:.0f} s")
    print(f"  CPU time of the submitting side for each compile: {here / SLEEPING_COMPILES * 1000:.0f} ms")


def measure() -> None:
    use_amd_layout()
    two_nodes()
    sleeping_compiler()
