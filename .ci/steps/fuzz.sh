# The fuzz targets still build. They are run by hand: see fuzz/README.md.
cd fuzz
cargo fmt --check
CARGO_TARGET_DIR=../target/features cargo clippy -q -- -D warnings
