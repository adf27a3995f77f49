"""Timing commands, and printing ratios."""

from __future__ import annotations

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
XTASK = shlex.quote(str(PROJECT / "target/release/xtask"))
CORES = len(os.sched_getaffinity(0))


def run(line: str, allowed: tuple[int, ...] = (0,)) -> str:
    """A failure ends the benchmark, since its time would mean nothing."""
    done = subprocess.run(["sh", "-ec", line], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode not in allowed:
        sys.exit(f"error: status {done.returncode} from: {line}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def timed(line: str, allowed: tuple[int, ...] = (0,)) -> float:
    started = time.perf_counter()
    run(line, allowed)
    return time.perf_counter() - started


def cpu_timed(line: str) -> float:
    before = os.times()
    run(line)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def medians(rounds: int, *sides: Callable[[int], float]) -> list[float]:
    """The sides take turns, so that a busy moment hits all of them."""
    times = [[side(number) for side in sides] for number in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def seconds(time_taken: float) -> str:
    return f"{time_taken * 1000:.0f} ms" if time_taken < 1 else f"{time_taken:.1f} s"


def report(work: str, ours: float, baseline: float) -> None:
    ratio = f"{baseline / ours:.1f} times faster" if ours < baseline else f"{ours / baseline:.2f} times as long"
    print(f"{work}: {seconds(ours)} against {seconds(baseline)}, {ratio}", flush=True)
