#!/usr/bin/env bash
# Runs the quickstart and the build commands' tests on Debian testing's toolchain, and the tests that
# need one so new. Arguments choose other tests. Needs root or sudo.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_python_tools
# Ubuntu 24.04's, which is wrong with that compiler unless it is set up for it.
old_ccache=$project/target/tools/ccache-4.9
if [[ ! -x $old_ccache/bin/ccache ]]; then
    micromamba create --quiet --yes --prefix "$old_ccache" --override-channels --channel conda-forge ccache=4.9.1
fi
headers=$project/target/tools/headers
if [[ ! -d $headers/usr/include/rocsparse ]]; then
    unpack_from_testing "$headers" libhipblas-dev libhipblas-common-dev libhipcub-dev librocblas-dev librocprim-dev \
        librocsparse-dev
fi
# Compiled here, so that the root needs no network.
cargo build --locked
cargo test --locked --no-run

if (($# == 0)); then
    scripts/in-debian.sh testing scripts/quickstart.sh
    set -- rccl:: rccl_eras:: rccl_needs:: rccl_parity:: rocfft:: rocfft_build:: hip_tpl:: diagnosis:: gpu_targets:: toolchain:: \
        headers_table:: differential:: never_stale:: steps:: resilience::build_rccl resilience::perf_build_rocfft resilience::ci_hip_tpl
fi
scripts/in-debian.sh testing env OLD_CCACHE="$old_ccache/bin/ccache" ROCM_HEADERS="$headers/usr/include" \
    cargo test --locked --test it -- --include-ignored "$@"
