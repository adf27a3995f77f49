#!/usr/bin/env python3
"""Runs a checkout's `rocfft-perf` with xtask as its builder, and changes no file of the checkout.

Usage: rocfft_perf.py ROCFFT/scripts/perf/rocfft-perf ARGUMENT...
"""

import importlib
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        print("error: no script was named\nhelp: give the path of rocfft-perf first", file=sys.stderr)
        sys.exit(2)
    sys.dont_write_bytecode = True
    sys.modules["perflib.build"] = importlib.import_module("perflib_build")
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
