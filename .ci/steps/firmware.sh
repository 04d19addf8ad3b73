# A Cortex-M4F with no operating system answers as the desktop does, with and without a heap.
. .ci/tools.sh
need_packages qemu-system-arm
export MODELS=$PWD/target/firmware-models
target/release/examples/to_source "$MODELS"
use_cross_toolchain
# The toolchain has no library built for this target, and building one is a nightly feature.
export RUSTC_BOOTSTRAP=1
cp Cargo.lock targets/firmware
cd targets/firmware
build=(--release -Zbuild-std=core,alloc)

# prints LINE...: the program's output is the desktop's answers, then these lines.
prints() {
    local printed
    printed=$(cat)
    echo "$printed"
    diff - <(printf '%s\n' "1.48, 0.82, -1.02" "$(cat "$MODELS/classes.txt")" "$@") <<<"$printed"
}

# flash PROGRAM: the bytes of its code, constants and initial values.
flash() {
    size "$CARGO_TARGET_DIR/thumbv7em-none-eabihf/release/$1" | awk 'NR == 2 { print $1 + $2 }'
}

cargo build "${build[@]}"
timeout 60 cargo run -q "${build[@]}" --bin predict | prints
weights=$(awk '/^\/\/\/ A network of/ { bytes += 4 * $5 } END { print bytes }' "$MODELS"/*.rs)
added=$(($(flash predict) - $(flash empty) - weights))
echo "flash: $weights bytes of weights, and $added bytes more"
((0 < added && added < 8000))

# tables PROGRAM NAME: the bytes of the tables in a generated function.
tables() {
    nm -CS --radix=d "$CARGO_TARGET_DIR/thumbv7em-none-eabihf/release/$1" |
        awk -v name="^$1::$2::[A-Z_0-9]+$" '$4 ~ name { bytes += $2 } END { print bytes + 0 }'
}

timeout 60 cargo run -q "${build[@]}" --bin quantised
narrow=$(tables quantised quantised)
wide=$(tables predict digits)
echo "tables: $narrow bytes with 8-bit weights, and $wide without"
((0 < narrow && 10 * narrow <= 3 * wide))

cargo check "${build[@]}" --features perceptra/alloc --lib
cargo build "${build[@]}" --features heap --bin train
timeout 60 cargo run -q "${build[@]}" --features heap --bin train | prints "xor: 0.0 1.0 1.0 0.0"
echo "flash with a heap, files and training: $(flash train) bytes"
