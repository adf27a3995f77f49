"""What the tool itself costs: compiling it, starting it, and passing on output."""

from __future__ import annotations

import shlex
from pathlib import Path

from .measure import PROJECT, XTASK, medians, report, run, seconds, timed

FIVE_PACKAGES = """\
[package]
name = "five"
edition = "2024"

[dependencies]
anyhow = "1"
clap = { version = "4.5", features = ["derive"] }
fs_extra = "1.3"
glob = "0.3"
xshell = "0.2.7"
"""


def startup() -> None:
    Path("five/src").mkdir(parents=True)
    Path("five/Cargo.toml").write_text(FIVE_PACKAGES)
    Path("five/src/main.rs").write_text("fn main() {}\n")
    run("cd five; cargo fetch")
    ours = f"export CARGO_TARGET_DIR=$PWD/built; cd {shlex.quote(str(PROJECT))}; cargo xtask --help"

    def from_nothing(line: str) -> float:
        run("rm -rf built five/target")
        return timed(line)

    five, first = medians(3, lambda _: from_nothing("cd five; cargo run"), lambda _: from_nothing(ours))
    report("first cargo xtask, against a crate with only the five fixed packages", first, five)
    warm, installed = medians(21, lambda _: timed(ours), lambda _: timed(f"{XTASK} --help"))
    print(f"--help: {seconds(warm)} through a warm cargo xtask, {seconds(installed)} installed")


def output() -> None:
    Path("CMakeLists.txt").write_text("project(rccl NONE)\nadd_custom_target(noise ALL sh ${CMAKE_SOURCE_DIR}/noise)\n")
    Path("noise").write_bytes(
        b"echo begin; head -c 100000000 /dev/zero | tr '\\0' '\\377'; echo\n"
        b"yes 'a.cpp:1:2: warning: caf\xe9 is not UTF-8, like many lines' | head -c 900000000; echo; echo end"
    )
    took = timed(f"/usr/bin/time -o peak -f %M {XTASK} build rccl 2>/dev/null")
    logged = run("LC_ALL=C sed -n '/^begin$/,/^end$/p' build/xtask-release.log | cksum")
    verdict = "whole" if logged == run("sh noise | cksum") else "DAMAGED"
    peak = int(Path("peak").read_text()) / 1000
    print(f"1 GB of output: {seconds(took)}, at most {peak:.0f} MB in any process, and the log is {verdict}")
