"""`check headers` on a large real tree: /usr/include, or BENCHMARK_TREE."""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path

from .measure import PROJECT, XTASK, medians, report, seconds, timed
from .measure import run as shell

FOUND_OR_NOT = (0, 1)
EXTENSIONS = "c,cc,cpp,cxx,h,hh,hpp,hxx,cu,cuh,hip,inc,inl,ipp,tpp,tcc,cmake"


def listed_names() -> list[str]:
    """What the tables look for. Of a pattern, ripgrep gets its longer part."""
    names = ["__HIP_PLATFORM_HCC__", "__HIP_PLATFORM_NVCC__", "__activemask", "__syncwarp"]
    names += [f"{verb}_sync" for verb in ("__all", "__any", "__ballot", "__shfl", "_down", "_up", "_xor")]
    for table in ("header_moves.tsv", "removed_names.tsv"):
        for row in (PROJECT / "xtask/src/diagnose" / table).read_text().splitlines():
            if not row.startswith("#"):
                listed = row.removeprefix("-\t").split("\t")[0].split(",")
                names += [max(name.split("::")[-1].split("*"), key=len) for name in listed]
    return names


def run() -> None:
    shutil.copytree(os.environ.get("BENCHMARK_TREE", "/usr/include"), "one/tree", symlinks=True)
    Path("one/.rocm-headers").touch()
    Path("names").write_text("\n".join(listed_names()))
    ripgrep = f"rg --type-add 'sources:*.{{{EXTENSIONS}}}' --type sources"
    files = shell(f"{ripgrep} --files one").splitlines()

    def check(paths: str) -> float:
        return timed(f"{XTASK} check headers {paths}", FOUND_OR_NOT)

    ours, theirs = medians(11, lambda _: check("one"), lambda _: timed(f"{ripgrep} -nF -f names one", FOUND_OR_NOT))
    report(f"headers, {len(files)} files, against ripgrep", ours, theirs)

    plain = sorted(shell(f"{ripgrep} --files-without-match -F -f names one").splitlines())
    commit = shlex.join(plain[:: max(1, len(plain) // 20)][:20])
    print(f"headers, a commit of 20 files: {seconds(medians(21, lambda _: check(commit))[0])}")
    Path("one/finding.c").write_text("rocblas_f8 number;")
    with_finding = medians(5, lambda _: check(f"{commit} one/finding.c"))[0]
    print(f"  with a finding, for which the whole project is read: {seconds(with_finding)}")

    shell("mkdir ten; touch ten/.rocm-headers; for copy in $(seq 10); do cp -al one ten/$copy; done")
    report("headers, ten times the files, against once", *medians(5, lambda _: check("ten"), lambda _: check("one")))
