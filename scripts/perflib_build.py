"""In place of rocFFT's `scripts/perf/perflib/build.py`: `rocfft_perf.py` puts it there for one run.

It runs the binary that XTASK names, else with cargo this checkout's tool, else `xtask` on the PATH.
ROCFFT_XTASK_OPTIONS holds more arguments, such as `--gpu-targets gfx90a`.
"""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path


def _xtask() -> list[str]:
    if os.environ.get("XTASK"):
        return [os.environ["XTASK"]]
    manifest = Path(__file__).resolve().parent.parent / "Cargo.toml"
    if manifest.is_file() and shutil.which("cargo"):
        cargo = ["cargo", "run", "--quiet", "--locked", f"--manifest-path={manifest}"]
        return [*cargo, "--bin", "xtask", "--"]
    if not shutil.which("xtask"):
        raise SystemExit("error: xtask was not found\nhelp: install it, or set XTASK to its binary")
    return ["xtask"]


def build_rocfft(
    commit: str,
    dest: str | os.PathLike[str] | None = None,
    repo: str | os.PathLike[str] | None = None,
) -> None:
    """Builds `commit` into `dest`; raises CalledProcessError if that fails."""
    command = [*_xtask(), "perf-build", "rocfft"]
    command += shlex.split(os.environ.get("ROCFFT_XTASK_OPTIONS", ""))
    if dest:
        command.append(f"--dest={os.fspath(dest)}")
    if repo:
        command.append(f"--repo={os.fspath(repo)}")
    command += ["--", commit]
    with subprocess.Popen(command) as child:
        try:
            child.wait()
        except KeyboardInterrupt:
            # `subprocess.run` would kill it before it has ended its compilers.
            child.send_signal(signal.SIGINT)
            child.wait()
            raise
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
