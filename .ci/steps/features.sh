# Every feature builds alone, and all of them on the oldest Rust that Cargo.toml allows.
. .ci/tools.sh
export CARGO_TARGET_DIR=$PWD/target/features
for feature in "" $(sed -n '/^\[features\]/,/^$/s/^\([a-z-]*\) = .*/\1/p' Cargo.toml); do
    echo "features: $feature"
    cargo clippy -q --no-default-features --features "$feature" -- -D warnings
done

oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
use_conda "rust-$oldest" "rust=$oldest"
rustc --version | grep -F " $oldest."
cargo check -q --all-features
