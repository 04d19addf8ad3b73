#!/usr/bin/env python3
"""Time from a model file to its first prediction: run.py FOLDER, after build.sh FOLDER.

Writes the models to FOLDER, laid out as PyTorch exports them. Needs numpy and onnx.
"""
import math
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import helper, numpy_helper

folder = Path(sys.argv[1]).resolve()
# The widths, the number of fresh processes, and the number of loads in one process.
MODELS = {
    "10 kB": ([16, 40, 40, 4], 41, 200),
    "2 MB": ([480, 512, 384, 128, 29], 41, 50),
    "100 MB": ([1000, 4000, 5000, 200], 3, 3),
}
ENTRANTS = {
    "perceptra, ONNX": ("perceptra", ".onnx"),
    "perceptra, own format": ("perceptra", ".safetensors"),
    "rten": ("rten", ".onnx"),
    "tract": ("tract", ".onnx"),
}


def write(path, widths):
    rng, nodes, tensors, x = np.random.default_rng(0), [], [], "x"
    for index, (inputs, outputs) in enumerate(zip(widths, widths[1:])):
        if index:
            nodes.append(helper.make_node("Relu", [x], [x := f"relu{index}"]))
        for name, shape in {f"w{index}": (outputs, inputs), f"b{index}": outputs}.items():
            tensors.append(numpy_helper.from_array(rng.standard_normal(shape, np.float32) / inputs**0.5, name))
        nodes.append(helper.make_node("Gemm", [x, f"w{index}", f"b{index}"], [x := f"sum{index}"], transB=1))
    ends = [[helper.make_tensor_value_info(name, 1, [1, width])] for name, width in [("x", widths[0]), (x, widths[-1])]]
    graph = helper.make_graph(nodes, "mlp", *ends, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    subprocess.run([folder / "load-perceptra", path, "--save", path.with_suffix(".safetensors")], check=True)


def load(entrant, path, width, repeats):
    library, suffix = ENTRANTS[entrant]
    command = [folder / f"load-{library}", path.with_suffix(suffix), str(width), str(repeats)]
    return [float(word) for word in subprocess.check_output(command).split()]


print("| model | library | fresh process, µs | repeated, µs | peak memory / file |\n|---|---|---|---|---|")
for name, (widths, processes, repeats) in MODELS.items():
    path = folder / f"{name.replace(' ', '')}.onnx"
    if not path.exists():
        write(path, widths)
    # The entrants take turns, so that a slow moment of the machine falls on all of them.
    rounds = [{entrant: load(entrant, path, widths[0], 1) for entrant in ENTRANTS} for _ in range(processes)]
    for entrant in ENTRANTS:
        outputs, peaks, fresh = zip(*(turn[entrant] for turn in rounds))
        assert math.isclose(outputs[0], rounds[0]["tract"][0], abs_tol=1e-4), f"{entrant} disagrees on {name}"
        repeated = median(load(entrant, path, widths[0], repeats)[2:])
        memory = f"{max(peaks) / path.stat().st_size:.2f}" if name == "100 MB" else ""
        print(f"| {name} | {entrant} | {median(fresh):.0f} | {repeated:.0f} | {memory} |")
