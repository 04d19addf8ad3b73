#!/usr/bin/env bash
# build.sh FOLDER [LIBRARY...]: leaves the program for each library as FOLDER/load-LIBRARY.
set -euo pipefail
folder=$(realpath "${1:?usage: build.sh FOLDER [LIBRARY...]}")
shift
[ $# -gt 0 ] || set -- perceptra rten tract
cd "$(dirname "$0")"
export RUSTFLAGS="-C target-cpu=native"
for library; do
    cargo build --release --features "$library"
    cp "${CARGO_TARGET_DIR:-target}/release/load" "$folder/load-$library"
done
