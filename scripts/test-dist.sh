#!/usr/bin/env bash
# Builds the wheel and the archive, installs them in each way that the docs give, and builds a HIP library with no Rust.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

install_hip_toolchain
install_packages binutils curl
install_python_tools
"$project/scripts/dist.sh"
dist=$project/target/dist
(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
wheel=$(echo "$dist"/*.whl) archive=$(echo "$dist"/*.tar.gz)
checksum=$(grep -F .tar.gz "$dist/SHA256SUMS")
version="xtask $(sed -n 's/^version = "\(.*\)"$/\1/p' "$project/Cargo.toml")"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache XDG_STATE_HOME=$scratch/state UV_TOOL_DIR=$scratch/tools UV_TOOL_BIN_DIR=$scratch/by-uv

expect() {
    if [[ $2 != "$3" ]]; then
        echo "error: $1 gave \"$2\", not \"$3\"" >&2
        exit 1
    fi
}

python3 -m venv by-pip
by-pip/bin/pip install --quiet --no-index "$wheel"
expect pip "$(by-pip/bin/xtask --version)" "$version"
uv tool install --quiet --offline "$wheel"
expect "uv tool" "$(by-uv/xtask --version)" "$version"
expect uvx "$(uv tool run --quiet --offline --from "$wheel" xtask --version)" "$version"
expect "the archive" "$("$project/scripts/install-archive.sh" "file://$archive" "$checksum" bin)" "$version"
expect "a wrong checksum" "$("$project/scripts/install-archive.sh" "$archive" "$(sha256sum "$wheel")" other 2>/dev/null || echo $?)" 2

newest_glibc=$({ objdump --dynamic-syms bin/xtask | grep -o 'GLIBC_[0-9.]*' && echo GLIBC_2.17; } | sort -V | tail -n 1)
expect "the search for the newest glibc that it needs" "$newest_glibc" GLIBC_2.17

cp -R "$project/tests/fixtures/rccl" rccl
# Of the PATH, only the directories that have no cargo stay.
path=$scratch/by-pip/bin
IFS=: read -ra dirs <<<"$PATH"
for dir in "${dirs[@]}"; do
    [[ -e $dir/cargo ]] || path+=:$dir
done
(cd rccl && env -u XTASK PATH="$path" "$project/scripts/install.sh" --amdgpu_targets gfx90a)
expect "the library" "$(grep -aom 1 amdgcn-amd-amdhsa--gfx90a rccl/build/release/librccl.so | sort -u)" amdgcn-amd-amdhsa--gfx90a
echo "The wheel and the archive work."
