#!/usr/bin/env bash
# Runs the quickstart and the build commands' tests on Debian testing's toolchain, and then the tests of reuse on
# the newer ROCm of Debian experimental. Arguments choose other tests for both; `--no-run` only installs and
# compiles. Needs root or sudo.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_python_tools
headers=$project/target/tools/headers
if [[ ! -d $headers/usr/include/rocsparse ]]; then
    unpack_from_debian testing "$headers" libhipblas-dev libhipblas-common-dev libhipcub-dev librocblas-dev \
        librocprim-dev librocsparse-dev
fi
# Compiled here, so that the roots need no network.
cargo build --locked
cargo test --locked --no-run

# Each toolchain gets other random edits.
run_tests() {
    local release=$1 seeds=$2
    shift 2
    scripts/in-debian.sh "$release" env SEEDS="${SEEDS:-$seeds}" ROCM_HEADERS="$headers/usr/include" \
        cargo test --locked --test it -- --include-ignored "$@"
}

if [[ ${1:-} == --no-run ]]; then
    scripts/in-debian.sh testing true
    scripts/in-debian.sh experimental true
elif (($# > 0)); then
    run_tests testing 1 "$@"
    run_tests experimental 2 "$@"
else
    # All tests on all toolchains would take too long. Each toolchain runs those that depend most on it.
    both=(differential:: kernels_remarks:: kernels::compressed kernels::a_kernel_that)
    scripts/in-debian.sh testing scripts/quickstart.sh
    run_tests testing 1 "${both[@]}" rccl:: rocfft::old_option_names diagnosis:: cures:: gpu_targets:: toolchain:: \
        headers_table:: real_source:: libraries:: never_stale::hip_as_a_language
    run_tests experimental 2 "${both[@]}" keys_traced:: shortcuts:: steps:: headers_warps:: --skip steps::the_store
fi
