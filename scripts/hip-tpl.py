#!/usr/bin/env python3
"""In place of LLVM's `offload/ci/hip-tpl.py`, with the same arguments.

It runs the binary that XTASK names, else with cargo this checkout's tool, else `xtask` on the PATH.
"""

import os
import shutil
import sys
from pathlib import Path

manifest = Path(__file__).resolve().parent.parent / "Cargo.toml"
if os.environ.get("XTASK") or not manifest.is_file() or not shutil.which("cargo"):
    command = [os.environ.get("XTASK") or "xtask"]
else:
    command = ["cargo", "run", "--quiet", "--locked", f"--manifest-path={manifest}", "--"]
command += ["ci", "hip-tpl"]

# Copied or linked into an LLVM checkout, it builds that one, as the original does.
around = Path(os.path.abspath(__file__)).parent.parent.parent
if (around / "llvm" / "CMakeLists.txt").is_file():
    command.append(f"--source={around}")

if not shutil.which(command[0]):
    print(f"error: {command[0]} was not found\nhelp: install xtask, or set XTASK to its binary", file=sys.stderr)
    sys.exit(2)
os.execvp(command[0], command + sys.argv[1:])
