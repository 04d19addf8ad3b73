# The kernel's tests, and the passes and optimisers against their naive twins, on NEON under qemu.
. .ci/tools.sh
need_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
use_cross_toolchain
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
cargo test --lib --target aarch64-unknown-linux-gnu -- kernel:: tests::twin tests::gradients tests::optimizers
