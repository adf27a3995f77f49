#!/usr/bin/env bash
# Runs the unit tests, and the tests of whole commands that are in a module named `quick`.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_hip_toolchain
install_packages patch
cargo test --locked --lib
cargo test --locked --test it quick::
