"""`kernels list` on Debian's real rocRAND, against LLVM's own tools."""

from __future__ import annotations

import glob
import os

from .measure import PROJECT, XTASK, medians, report, run, timed

# LLVM's tools unpack one bundle at a time, so the section is first cut at each.
SPLIT = """
import re
data = open("fatbin", "rb").read()
starts = [found.start() for found in re.finditer(b"CCOB|__CLANG_OFFLOAD_BUNDLE__", data) if found.start() % 4096 == 0]
for number, (start, end) in enumerate(zip(starts, starts[1:] + [len(data)])):
    open(f"bundle{number}", "wb").write(data[start:end])
"""
WITH_LLVM = """
llvm-objcopy -O binary -j .hip_fatbin {library} fatbin; python3 split.py
for bundle in bundle*; do
  targets=$(clang-offload-bundler -list -type=o -input=$bundle | grep gfx)
  clang-offload-bundler -unbundle -type=o -input=$bundle -targets=$(echo $targets | tr ' ' ,) \\
    $(printf -- ' -output=%s.co' $targets)
  llvm-readelf --notes --symbols --demangle *.co; rm *.co
done >notes
"""


def measure() -> None:
    run(f"bash -c 'source {PROJECT}/scripts/lib.sh; unpack_from_debian unstable $PWD/debian librocrand1'")
    library = glob.glob("debian/usr/lib/*/librocrand.so.*.*")[0]
    os.environ["PATH"] = f"{max(glob.glob('/usr/lib/llvm-*/bin'))}:{os.environ['PATH']}"
    with open("split.py", "w") as script:
        script.write(SPLIT)
    ours, theirs = medians(
        3,
        lambda _: timed(f"{XTASK} kernels list {library} >list"),
        lambda _: timed(WITH_LLVM.format(library=library)),
    )
    found = run("grep -c '[.]vgpr_count:' notes").strip()
    print(f"rocRAND has {run('tail -1 list').strip()}; LLVM's tools found {found} kernels")
    report("  listing them, against LLVM's tools", ours, theirs)

    run(f"for n in 0 1 2 3; do cp {library} part$n.o; done; ar rcS one.a part0.o; ar rcS four.a part?.o")
    memory = "/usr/bin/time -f %M -o {0}.kib " + XTASK + " kernels list {0}.a >list"
    four, one = medians(3, lambda _: timed(memory.format("four")), lambda _: timed(memory.format("one")))
    report("  four times the code, against once", four, one)
    print(f"    with at most {int(run('cat four.kib')) >> 10} MiB against {int(run('cat one.kib')) >> 10} MiB")
