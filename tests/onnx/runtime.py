#!/usr/bin/env python3
"""Check the networks that `export.rs` and `table/deployment.rs` wrote against ONNX's checker and ONNX Runtime: runtime.py FOLDER."""
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

TOLERANCE = 1e-5
worst, models = 0.0, sorted(Path(sys.argv[1]).glob("*.onnx"))
assert models, "there is nothing to check"
for path in models:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    case = json.loads(path.with_suffix(".json").read_text())
    (declared,) = session.get_inputs()
    dtype = {"tensor(float)": np.float32, "tensor(double)": np.float64}[declared.type]
    inputs = np.array(case["inputs"], dtype).reshape(-1, declared.shape[1])
    outputs = np.reshape(case["outputs"], (len(inputs), -1))
    flat, *heads = [output.name for output in session.get_outputs()]
    assert flat == "output" and len({flat, *heads}) == 1 + len(case["heads"]), path.name
    for head, (name, _, _) in zip(heads, case["heads"]):
        assert head.rstrip("_") == name if name in ("", "input", "output") else head == name, path.name
    for batch in (1, len(inputs)):
        found, *by_head = session.run(None, {"input": inputs[:batch]})
        np.testing.assert_allclose(found, outputs[:batch], rtol=0, atol=case.get("tolerance", TOLERANCE), err_msg=path.name)
        for head, (_, start, end) in zip(by_head, case["heads"]):
            np.testing.assert_array_equal(head, found[:, start:end], err_msg=path.name)
        worst = max(worst, np.abs(found - outputs[:batch]).max())
print(f"{len(models)} exported networks agree with ONNX Runtime to {worst:.1e}")
