# shellcheck shell=bash
# Sourced by tests/run, bench/run and .ci/run, from the project's root.

# Debian 12 has neither GCC 16 nor CMake 4.4, which must already be on the path.
base_packages=(libc6-dev make pkg-config ocl-icd-opencl-dev pocl-opencl-icd libclblast-dev
    libxxhash-dev libjansson-dev)

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "mycel needs your system's counterparts of these Debian packages: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs conda-forge packages into a folder, unless it is there. Fails without micromamba or conda.
install_conda_packages() {
    local folder=$1 tool
    shift
    [[ -d $folder/conda-meta ]] && return
    tool=$(command -v micromamba || command -v conda) || return
    echo "Installing into $folder: $*" >&2
    "$tool" create -y -q -p "$folder" -c conda-forge "$@" >&2
}

# Installs Python programs into build/tools/bin.
install_python_tools() {
    install_packages python3-venv
    [[ -d build/tools ]] || python3 -m venv build/tools
    build/tools/bin/pip install --quiet --disable-pip-version-check "$@" >&2
}

# Configures with the given CMake options, and builds, in a folder.
build_in() {
    local folder=$1
    shift
    cmake -S . -B "$folder" --log-level=WARNING "$@" >&2
    cmake --build "$folder" --parallel "$(getconf _NPROCESSORS_ONLN)" >&2
}
