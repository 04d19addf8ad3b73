# Models from other tools give their recorded outputs, and ours run alike in ONNX Runtime.
. .ci/tools.sh
use_python onnx onnxruntime

../shared/models/check.py target/release/examples/run_model
../shared/models/check.py target/release/examples/run_model ../shared/graphs
rm -rf target/tmp/onnx
cargo test --quiet --all-features --test onnx export::
cargo test --quiet --all-features --test table deployment::
python tests/onnx/runtime.py target/tmp/onnx
