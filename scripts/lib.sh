# shellcheck shell=bash
# Shared by the scripts beside it.

project=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# Replaces this shell with the binary that XTASK names, else this checkout's tool, else the installed one.
exec_xtask() {
    if [[ -n ${XTASK:-} ]]; then
        exec "$XTASK" "$@"
    elif command -v cargo >/dev/null && [[ -f $project/Cargo.toml ]]; then
        exec cargo run --quiet --locked --manifest-path "$project/Cargo.toml" --bin xtask -- "$@"
    elif command -v xtask >/dev/null; then
        exec xtask "$@"
    fi
    echo "error: neither cargo nor xtask is on the PATH" >&2
    echo "help: install xtask's wheel or archive, or set XTASK to its binary" >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# Installs those of the named Debian packages that are missing, saying so first.
install_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu; going on as if these were installed: $*" >&2
        return
    fi
    for package in "$@"; do
        if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "error: packages are missing, and there is no sudo" >&2
        echo "help: as root, run: apt-get install --no-install-recommends ${missing[*]}" >&2
        exit 2
    fi
    echo "Installing with apt-get: ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

install_hip_toolchain() {
    local hip=(hipcc rocm-cmake)
    if [[ -x ${ROCM_PATH:-/opt/rocm}/bin/hipcc ]]; then
        hip=()
    fi
    install_packages ca-certificates g++ make cmake ninja-build ccache git "${hip[@]}"
}

# Puts the tools that Debian lacks into target/tools, and at the end of the PATH.
install_python_tools() {
    local tools=$project/target/tools wanted
    local from_pypi=(uv pre-commit ruff mypy py-rattler) from_conda=(conda actionlint biome typescript)
    wanted="${from_pypi[*]} ${from_conda[*]}"
    export PATH=$PATH:$tools/bin
    if [[ -f $tools/installed && $(<"$tools/installed") == "$wanted" ]]; then
        return
    fi
    install_packages python3 python3-venv python3-pip
    echo "Installing into target/tools: $wanted" >&2
    rm -rf "$tools"
    mkdir -p "$tools/bin"
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet "${from_pypi[@]}"
    ln -s "$tools"/python/bin/{uv,pre-commit,ruff,mypy} "$tools/bin"
    if ! command -v micromamba >/dev/null; then
        "$tools/python/bin/python" "$project/scripts/install_micromamba.py" "$tools/micromamba"
        ln -s "$tools/micromamba/bin/micromamba" "$tools/bin"
    fi
    micromamba create --quiet --yes --prefix "$tools/conda" --override-channels --channel conda-forge "${from_conda[@]}"
    ln -s "$tools"/conda/bin/{conda,actionlint,biome,node} "$tools/conda/lib/node_modules/typescript/bin/tsc" "$tools/bin"
    echo "$wanted" >"$tools/installed"
}

# Prints the address of this machine's Debian mirror.
debian_mirror() {
    local mirror
    as_root apt-get update -qq >&2
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    if [[ -z $mirror ]]; then
        echo "error: this machine's apt has no Debian mirror, and $1" >&2
        exit 2
    fi
    echo "$mirror"
}

# Unpacks packages of a Debian release into a directory, without what they depend on.
unpack_from_debian() {
    local release=$1 dir=$2 mirror package
    shift 2
    install_packages debian-archive-keyring
    mirror=$(debian_mirror "the tests need Debian $release's $*")
    rm -rf "$dir"
    mkdir -p "$dir/lists/partial"
    echo "deb $mirror $release main" >"$dir/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$dir/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir" -o "APT::Sandbox::User=$(id -un)")
    (cd "$dir" && "${apt[@]}" update && "${apt[@]}" download "$@")
    for package in "$dir"/*.deb; do
        dpkg-deb --extract "$package" "$dir"
    done
}

# Debian 12 has no hipify-perl. Debian testing's needs only Perl, so it joins the tools of install_python_tools.
install_hipify() {
    local dir=$project/target/tools/hipify
    if command -v hipify-perl >/dev/null; then
        return
    fi
    install_packages perl
    unpack_from_debian testing "$dir" hipify-perl
    ln -sf "$dir/usr/bin/hipify-perl" "$project/target/tools/bin"
}
