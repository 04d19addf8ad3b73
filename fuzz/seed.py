#!/usr/bin/env python3
"""Fills corpus/ from the tests, and from the small models and tables in any folders given."""

import hashlib
import io
import json
import math
import os
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
TESTS = FUZZ.parent / "tests"
MAX_BYTES = 16384


def keep(target, contents):
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed-{hashlib.sha1(contents).hexdigest()}").write_bytes(contents)


def join(header, data):
    text = json.dumps(header, separators=(",", ":")).encode()
    return struct.pack("<Q", len(text)) + text + data


def variant(path, changes, shapes=None, dtype=None):
    """A fixture with another description, shapes or type, and made-up values."""
    file = path.read_bytes()
    header = json.loads(file[8 : 8 + struct.unpack_from("<Q", file)[0]])
    metadata = header.pop("__metadata__")
    description = json.loads(metadata["description"])
    changes(description)
    metadata["description"] = json.dumps(description, separators=(",", ":"))
    del header["checksum"]
    header |= {name: {"dtype": "F64", "shape": shape} for name, shape in (shapes or {}).items()}
    data = b""
    for name, tensor in header.items():
        if dtype and name not in ("history", "curvature"):
            tensor["dtype"] = dtype
        code = "<d" if tensor["dtype"] == "F64" else "<f"
        values = b"".join(struct.pack(code, 0.1 + at % 7 / 8) for at in range(math.prod(tensor["shape"])))
        tensor["data_offsets"] = [len(data), len(data) + len(values)]
        data += values
    header["checksum"] = {"dtype": "U8", "shape": [4], "data_offsets": [len(data), len(data) + 4]}
    body = join({"__metadata__": metadata, **header}, data)
    keep("container", body + struct.pack("<I", zlib.crc32(body)))


def containers():
    for path in TESTS.rglob("*.safetensors"):
        keep("container", path.read_bytes())

    run = TESTS / "files/version-1/checkpoint.safetensors"
    solver = {"slots": 0, "schedule": "constant"}
    for changes, shapes in [
        ({}, {}),
        ({"schedule": "cosine(0.1)"}, {}),
        ({**solver, "optimizer": "Levenberg-Marquardt", "damping": 0.1}, {"optimizer": [0, 15]}),
        ({**solver, "optimizer": "L-BFGS", "curvature": [2, 15]}, {"optimizer": [0, 15], "curvature": [2, 2, 15]}),
    ]:
        for dtype in ["F32", "F64"]:
            variant(run, lambda description: description.update(changes), shapes, dtype)

    plain = "identity relu sigmoid tanh softplus selu gelu gelu_tanh silu mish softmax log_softmax".split()
    for activation in [*plain, {"elu": {"alpha": 1}}, {"sine": {"frequency": 2}}, {"custom": "Own"}]:
        change = lambda description: description["layers"][-1].update(activation=activation)
        variant(TESTS / "files/version-1/network.safetensors", change)

    def regressor_without_header(description):
        unit = {"standard": {"unit": 2, "mean": 0.5, "deviation": 0.1}, "low": 0, "high": 2}
        description["outputs"] = {"values": [unit, unit]}
        description["encoder"]["schema"].update(names=list("abcde"), header=False, targets=[3, 4], filled=5)

    variant(TESTS / "table/version-1.safetensors", regressor_without_header)


def state_dicts():
    for dtype, size in [("F64", 8), ("F32", 4), ("F16", 2), ("BF16", 2)]:
        for names in [[""], ["0.", "2."], ["net.fc9.", "net.fc10.", "net.fc11."]]:
            header, end = {}, 0
            for name, inputs, outputs in zip(names, [3, 17, 2], [17, 2, 1]):
                for part, shape in [("weight", [outputs, inputs]), ("bias", [outputs])]:
                    start, end = end, end + size * math.prod(shape)
                    header[name + part] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
            keep("state_dict", join(header, b"\x3c" * end))


def archives():
    """Uncompressed and with checksums of zero, so that mutations reach the pickles and headers."""
    for path in (TESTS / "files/archives").iterdir():
        if path.suffix in (".pt", ".npz"):
            keep("state_dict", path.read_bytes())
        if path.suffix in (".pt", ".npz") and path.stem != "unchecked":
            with zipfile.ZipFile(path) as old, zipfile.ZipFile(contents := io.BytesIO(), "w") as new:
                for name in old.namelist():
                    new.writestr(zipfile.ZipInfo(name), old.read(name))
                    new.getinfo(name).CRC = 0
            keep("state_dict", contents.getvalue())


def tables():
    masses = ["9,5 kg", "1.234,5", "-", "1,2e3", "12%", "$1,234.50", "−１２"]
    days = ["13.01.2024", "1/31/24 1:30 PM", "2024-01-31T15:30:00.5+02:00", "January 31, 2024", "31-JAN-24"]
    for at, mass in enumerate(masses):
        rows = [f'{mass.replace("2", str(row))};"Réd ""{row % 3}""";{days[at % 5].replace("24", str(10 + row))};{row % (at + 2) / 2}' for row in range(24)]
        text = "\n".join(["mass;colour;day;y", *rows])
        keep("csv", text.encode())
        keep("csv", ("Title\n\n" + text.replace(";", "\t") + "\nTotal\t\t\t9").encode("utf-16"))
        keep("csv", "\r\n".join(rows[:3]).encode())
    keep("csv", "\n".join([",order_id,a,y", *(f"{row},{7 * row},w{row},{row % 2}" for row in range(24))]).encode())


def graphs():
    """All graphs of the tests, but only some of the many that `damage` draws at random."""
    for selection, most in [(["--skip", "damage"], None), (["damage"], 8000)]:
        with tempfile.TemporaryDirectory() as folder:
            command = ["cargo", "test", "--all-features", "--test", "onnx", "--", *selection]
            subprocess.run(command, cwd=FUZZ.parent, env={**os.environ, "ONNX_SEEDS": folder}, check=True)
            for path in sorted(Path(folder).iterdir())[:most]:
                keep("onnx", path.read_bytes())


def files(folder):
    for path in Path(folder).rglob("*"):
        if path.suffix in (".onnx", ".safetensors") and path.stat().st_size <= MAX_BYTES:
            keep("onnx" if path.suffix == ".onnx" else "state_dict", path.read_bytes())
        elif path.suffix in (".csv", ".data", ".dat") and ".onnx" not in path.suffixes:
            keep("csv", b"".join(path.read_bytes()[:2048].splitlines(keepends=True)[:-1]))


containers()
state_dicts()
archives()
tables()
for folder in sys.argv[1:]:
    files(folder)
graphs()
