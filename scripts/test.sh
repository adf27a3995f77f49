#!/usr/bin/env bash
# Installs what the tests need, then runs them all. Arguments go to `cargo test`.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_hip_toolchain
install_packages patch pkgconf rocminfo redis-server strace bsdutils util-linux chromium munge slurmctld slurmd slurm-client \
    libgtest-dev
install_python_tools
install_hipify
cargo test --locked "$@"
