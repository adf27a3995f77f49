"""A CPU cell up to the start of its tests, beside the calls that the integration script makes for one."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

from .measure import PROJECT, XTASK, medians, report, timed
from .measure import run as shell

TORCH, FBGEMM = "2.13", "1.8.0"
TOOLS = "auditwheel click 'cmake>=3.30' hypothesis jinja2 make ncurses ninja openblas patchelf rhash scikit-build"


def script_sequence() -> str:
    """Without its cache cleaning and bazel, which would slow it further, and with conda's torch."""
    install = "conda install -p ./env -c conda-forge --override-channels -y"
    inside = "conda run -p ./env"

    def python(*programs: str) -> list[str]:
        return [f"{inside} python -c '{program}'" for program in programs]

    subpackages = "config docs quantize tbe.cache split_embedding_codegen_lookup_invokers tbe.ssd tbe.utils"
    facts = [f"import fbgemm_gpu; fbgemm_gpu.__{name}__" for name in ("version", "variant", "target")]
    calls = [
        "rm -rf env; conda create -p ./env -c conda-forge --override-channels -y python=3.12 pip",
        f"{inside} python -m pip install --upgrade pip",
        f"{install} 'pyOpenSSL>22.1.0'",
        *python("import OpenSSL"),
        f"{install} libxcrypt",
        f"{install} sysroot_linux-64=2.28",
        f"{install} gxx_linux-64=11.4.0",
        *(f"{inside} printenv {name}" for name in ("CONDA_PREFIX", "CC", "CXX")),
        *(f"{inside} which {name}" for name in ("cc", "gcc", "c++", "g++")),
        f"{install} {TOOLS} tbb wheel xz parameterized pyyaml",
        f"{inside} pip install build",
        *python(*(f"import {name}" for name in ("click", "hypothesis", "jinja2", "skbuild", "wheel"))),
        f"{install} numpy",
        f"{install} pytorch-cpu={TORCH}",
        *python("import torch.distributed", "import torch; torch.__version__"),
        f"{inside} python -m pip install fbgemm-gpu-cpu=={FBGEMM}",
        *python("import torch; torch.__version__", "import torch; torch.version.cuda", "import fbgemm_gpu"),
        *python(*facts[:2], *facts, "import fbgemm_gpu; dir(fbgemm_gpu)"),
        *python(*(f"import fbgemm_gpu.{name}" for name in subpackages.split())),
        *python(*facts[1:], "import torch"),
        f"{install} pytest",
        f"{inside} python -m pip install expecttest",
    ]
    return "\n".join(calls)


def cell() -> float:
    """The test notes when pytest reached it."""
    started = time.time()
    request = f"cpu {TORCH} {FBGEMM} --python 3.12 --index pypi --installer conda"
    shell(f"rm -rf out; {XTASK} matrix fbgemm {request} --source repo --out out")
    return Path("repo/fbgemm_gpu/test/reached").stat().st_mtime - started


def merged(cells: int) -> float:
    """Lists `cells` cells, and merges results for them from two shards."""
    versions = ",".join(f"12.{minor}" for minor in range(cells // 5))
    listing = f"{XTASK} matrix fbgemm cuda test test --variant-versions {versions} --list"
    sample = PROJECT / "tests/fixtures/stored-v1/matrix"
    matrix = {**json.loads((sample / "matrix.json").read_text()), "cells": []}
    shell("rm -rf shard* all")
    for number, entry in enumerate(json.loads(shell(listing))["include"]):
        variant = {"backend": "cuda", "version": entry["variant_version"]}
        matrix["cells"].append({"python": entry["python"], "variant": variant})
        home = Path(f"shard{number % 2}/cells", entry["name"])
        home.mkdir(parents=True)
        (home / "result.json").write_bytes((sample / "cells/py3.11-cpu/result.json").read_bytes())
    for shard in ("shard0", "shard1"):
        Path(shard, "matrix.json").write_text(json.dumps(matrix))
    return timed(f"{listing}; {XTASK} matrix merge shard0 shard1 --out all")


def run() -> None:
    os.environ["CONDA_REGISTER_ENVS"] = "false"
    tests = Path("repo/fbgemm_gpu/test")
    tests.mkdir(parents=True)
    (tests / "first_test.py").write_text("open('reached', 'w').close()\ndef test_nothing_more(): pass\n")
    report(
        "matrix, listing and merging 1,000 cells, against 100",
        *medians(5, lambda _: merged(1000), lambda _: merged(100)),
    )
    # Once each, to fill the caches.
    cell()
    shell(script_sequence())
    report("matrix, a CPU cell up to its tests, against the script's calls", cell(), timed(script_sequence()))
