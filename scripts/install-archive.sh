#!/usr/bin/env bash
# Puts the xtask of an archive into a directory, if the archive has the expected checksum.
set -euo pipefail

refuse() {
    printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2
    exit 2
}

if (($# != 3)); then
    refuse "three arguments are needed" "run: $0 URL_OR_FILE SHA256 DIRECTORY"
fi
archive=$1 dir=$3
read -r wanted _ <<<"${2,,}"
if [[ ! $wanted =~ ^[0-9a-f]{64}$ ]]; then
    refuse "the checksum is not 64 hexadecimal digits" "take the archive's line from SHA256SUMS"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [[ $archive == *://* ]]; then
    command -v curl >/dev/null || refuse "curl was not found" "install it, or give the archive as a file"
    curl --fail --silent --show-error --location --retry 3 --output "$scratch/archive" --url "$archive" ||
        refuse "the archive could not be downloaded" "check its address"
else
    cp -- "$archive" "$scratch/archive" || refuse "the archive could not be read" "check its path"
fi
read -r found _ < <(sha256sum "$scratch/archive")
if [[ $found != "$wanted" ]]; then
    refuse "the archive has the checksum $found, not $wanted" "take both from the same release"
fi
tar --extract --gzip --strip-components=1 --directory "$scratch" --file "$scratch/archive"
mkdir -p -- "$dir"
install -m 755 -- "$scratch/xtask" "$dir/xtask"
"$dir/xtask" --version
