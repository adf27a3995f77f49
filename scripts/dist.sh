#!/usr/bin/env bash
# Writes a wheel, an archive and their checksums to target/dist. They need no Rust, and only glibc 2.17.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
cd "$project"

if ! command -v cargo >/dev/null; then
    printf 'error: cargo was not found\nhelp: install Rust 1.89 or later; only building these files needs it\n' >&2
    exit 2
fi
install_packages gcc python3 python3-venv
tools=$project/target/dist-tools
if [[ ! -x $tools/bin/maturin ]]; then
    echo "Installing into target/dist-tools: maturin and zig" >&2
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet 'maturin[zig]>=1.8,<2'
fi

dist=$project/target/dist
rm -rf "$dist"
# zig links against an old glibc, whatever this machine has.
PATH=$tools/bin:$PATH maturin build --release --zig --compatibility manylinux2014 --out "$dist"

cd "$dist"
wheel=$(echo ./*.whl)
version=$(cut -d - -f 2 <<<"$wheel")
name=rocm-xtask-$version-$(uname -m)-linux
"$tools/bin/python" -m zipfile --extract "$wheel" unpacked
mkdir "$name"
install -m 755 unpacked/*.data/scripts/xtask "$name"
install -m 644 "$project/LICENSE" "$name"
tar --create --gzip --owner=0 --group=0 --file "$name.tar.gz" "$name"
rm -r unpacked "$name"
sha256sum -- *.whl *.tar.gz | tee SHA256SUMS
