#!/usr/bin/env bash
# Prints every speed figure beside its baseline.
# Arguments choose among: rccl kernels slurm listing rocfft headers matrix startup output.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_hip_toolchain
install_packages ripgrep libboost-dev time munge slurmctld slurmd slurm-client
install_python_tools
install_hipify
cargo build --quiet --locked --release
PYTHONPATH=scripts exec python3 -B -m benchmark "$@"
