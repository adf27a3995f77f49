#!/usr/bin/env bash
# Runs the unit tests and the quick ones of those that need only a compiler, CMake and git.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_hip_toolchain
install_packages patch
cargo test --locked --lib
cargo test --locked --test it -- layers:: snapshots:: probes:: headers:: headers_own:: settings:: reporting:: rccl_needs:: rccl_parity:: \
    rccl::builds_installs every_refusal rocfft::mistakes rocfft_build::a_dropped_target \
    --skip snapshots::fbgemm --skip headers::pre_commit
