# WebAssembly under Node, with and without SIMD, answers as the desktop does and trains.
. .ci/tools.sh
command -v node >/dev/null || need_packages nodejs
export MODELS=$PWD/target/wasm-models
target/release/examples/to_source "$MODELS"
use_cross_toolchain
cp Cargo.lock targets/wasm
cd targets/wasm

# check FLAVOUR FLAGS. Cargo keeps the builds of different flags apart.
check() {
    RUSTFLAGS=$2 cargo build --release --target wasm32-unknown-unknown
    node run.mjs "$CARGO_TARGET_DIR/wasm32-unknown-unknown/release/wasm.wasm" "$MODELS" "$1"
}

check plain ""
check simd "-C target-feature=+simd128"
