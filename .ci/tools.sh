# Installers that the steps share. Source this file from the project's root.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/perceptra-ci

# need_packages PACKAGE...: Debian packages.
need_packages() {
    dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$@" >/dev/null; }
}

# use_conda NAME PACKAGE...: puts a conda-forge environment first on the path.
use_conda() {
    local prefix=$tools/$1
    shift
    [ -e "$prefix/complete" ] || { micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null && touch "$prefix/complete"; }
    export PATH=$prefix/bin:$PATH
}

# A toolchain with the standard library for other targets, and a build folder of its own.
use_cross_toolchain() {
    use_conda rust rust=1.94.0 rust-src=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0 rust-std-wasm32-unknown-unknown=1.94.0
    export CARGO_TARGET_DIR=$PWD/target/cross
}

# use_python PACKAGE...: puts a Python with these packages first on the path.
use_python() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install -q --disable-pip-version-check "$@"
    export PATH=$tools/python/bin:$PATH
}
