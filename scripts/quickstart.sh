#!/usr/bin/env bash
# Installs what is missing, then builds a small RCCL-shaped HIP library for gfx90a. Needs no GPU.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

install_hip_toolchain
demo=target/quickstart
mkdir -p "$demo"
cp -R tests/fixtures/rccl/. "$demo"
echo "Running: cargo xtask build rccl --source $demo --ninja --amdgpu_targets gfx90a" >&2
cargo xtask build rccl --source "$demo" --ninja --amdgpu_targets gfx90a

library=$demo/build/release/librccl.so
if ! grep -q amdgcn-amd-amdhsa--gfx90a "$library"; then
    echo "error: $library holds no gfx90a device code" >&2
    exit 1
fi
echo "$library holds gfx90a device code."
