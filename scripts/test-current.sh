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
    reuse=(differential:: keys:: keys_traced:: never_stale:: shortcuts:: steps::)
    kernels=(kernels_remarks:: kernels::compressed kernels::a_kernel kernels::nothing)
    scripts/in-debian.sh testing scripts/quickstart.sh
    run_tests testing 1 "${reuse[@]}" "${kernels[@]}" kept_tree:: remote_storage:: rccl:: rccl_eras:: rccl_needs:: rccl_parity:: \
        rocfft:: rocfft_build:: hip_tpl:: diagnosis:: cures:: gpu_targets:: toolchain:: headers_table:: \
        real_source:: test_command:: daily_loop:: explain:: libraries:: \
        resilience::build_rccl resilience::perf_build_rocfft resilience::ci_hip_tpl
    run_tests experimental 2 "${reuse[@]}" "${kernels[@]}" headers_warps::
fi
