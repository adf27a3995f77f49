"""Runs the chosen benchmarks, each in a scratch directory. Start it with scripts/benchmark.sh."""

import os
import sys
import tempfile

from . import builds, cluster, headers, kernels, listing, matrix, overhead
from .measure import PROJECT

BENCHMARKS = {
    "rccl": builds.rccl,
    "kernels": kernels.measure,
    "slurm": cluster.measure,
    "listing": listing.measure,
    "rocfft": builds.rocfft,
    "headers": headers.run,
    "matrix": matrix.run,
    "startup": overhead.startup,
    "output": overhead.output,
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"error: no benchmark is called {', '.join(unknown)}\nhelp: choose among {' '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    environment = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="xtask-benchmark") as scratch:
        os.chdir(scratch)
        for variable in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "CCACHE_DIR"):
            os.environ[variable] = f"{scratch}/.{variable}"
        BENCHMARKS[name]()
        os.chdir(PROJECT)
    os.environ.clear()
    os.environ.update(environment)
