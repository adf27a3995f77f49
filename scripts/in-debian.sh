#!/usr/bin/env bash
# Runs a command in another Debian release, which has that release's HIP, clang, CMake and ccache.
#
#     scripts/in-debian.sh testing scripts/quickstart.sh
#
# The release `experimental` is testing with the newer ROCm of Debian experimental.
# The first call makes its root under target/debian from this machine's apt mirror. Needs root or sudo.
# The command sees this checkout, the current directory, /tmp and the Rust toolchain.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

if (($# < 2)) || [[ ! $1 =~ ^[a-z]+$ ]]; then
    echo "usage: $0 RELEASE COMMAND..., as in: $0 testing hipcc --version" >&2
    exit 2
fi
release=$1
shift
root=$project/target/debian/$release
packages=(
    ca-certificates g++ make cmake ninja-build ccache git rocm-cmake rocminfo
    redis-server strace mount procps python3 bsdutils pkgconf libgtest-dev clangd
)
hip=(hipcc hipify-perl libamdhip64-dev)

make_root() {
    local mirror base=$release checks_dates=true
    install_packages mmdebstrap debian-archive-keyring
    mirror=$(debian_mirror "the root is made from one")
    local sources=("deb $mirror $release main")
    if [[ $release == experimental ]]; then
        base=testing
        sources+=("deb $mirror $base main")
    fi
    # A mirror of dated snapshots works only with the machine's own setting.
    eval "$(apt-config shell checks_dates Acquire::Check-Valid-Until)"
    echo "Making a Debian $release root in target/debian/$release" >&2
    as_root rm -rf --one-file-system "$root"
    mkdir -p "$(dirname "$root")"
    as_root mmdebstrap --quiet --variant=apt --include="${packages[*]}" \
        --customize-hook="chroot \"\$1\" apt-get install -qq --yes --no-install-recommends -t $release ${hip[*]} >/dev/null" \
        --aptopt="Acquire::Check-Valid-Until \"$checks_dates\"" "$base" "$root" "${sources[@]}" >&2
    echo "${packages[*]}" >"$root.packages"
}

if [[ ! -d $root || ! -f $root.packages || $(<"$root.packages") != "${packages[*]}" ]]; then
    rm -f "$root.packages"
    make_root
fi
install_packages bubblewrap

cargo_home=${CARGO_HOME:-$HOME/.cargo}
rust=$(rustc --print sysroot)
shared=()
for dir in /tmp "$project" "$PWD" "$cargo_home" "$rust"; do
    # A distribution's Rust lives in /usr, which must stay the root's own.
    if [[ $dir != /usr && $dir != / ]]; then
        shared+=(--bind "$dir" "$dir")
    fi
done
mkdir -p "$root.home"
# Only the mounts need root. The command runs as the caller, so that what it writes is the caller's.
as_root bwrap --bind "$root" / --dev-bind /dev /dev --proc /proc --ro-bind /sys /sys "${shared[@]}" \
    --die-with-parent --chdir "$PWD" setpriv --reuid "$(id -u)" --regid "$(id -g)" --clear-groups \
    env -i HOME="$root.home" LANG=C.UTF-8 PATH="/usr/bin:/usr/sbin:$rust/bin" \
    CARGO_HOME="$cargo_home" CARGO_NET_OFFLINE=true "$@"
