#!/usr/bin/env python3
"""Writes the files in this folder, with PyTorch 2.16 and NumPy 2.4.

They hold one network, whose values every floating-point type keeps exactly.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
from torch import nn

os.chdir(Path(__file__).parent)


def network():
    net = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2))
    # The parameters become views of this one storage, each at its own offset.
    nn.utils.vector_to_parameters(torch.arange(1.0, 18.0) / 4, net.parameters())
    return net


net = network()
state = net.state_dict()
torch.save(state, "shared.pt")
torch.save(dict(net.named_parameters()), "parameters.pt", pickle_protocol=5)
strided = {
    "0.weight": state["0.weight"].T.contiguous().T.half(),
    "0.bias": state["0.bias"].bfloat16().repeat_interleave(2)[1::2],
    "2.weight": nn.functional.pad(state["2.weight"], (1, 2, 1, 0))[1:, 1:4],
    "2.bias": state["2.bias"].clone(),
}
torch.save(strided, "strided.pt")
torch.save(network().double().state_dict(), "double.pt")
torch.save({"actor": state, "critic": {"weight": torch.ones(1, 2)}}, "two_models.pt")
torch.save({"model": state, "mean": torch.ones(2)}, "scaled.pt")
torch.save({**state, "steps": torch.tensor([3]), "mask": torch.ones(2, dtype=torch.uint16)}, "integers.pt")
torch.save({"weight": torch.ones(1, 1)._neg_view()}, "negated.pt")
torch.save({"weight": torch.ones(1).expand(2**15, 2**15)}, "expanded.pt")
torch.save(nn.Sequential(nn.Linear(1, 1)), "module.pt")
torch.save({"model": state, "options": argparse.Namespace(rate=0.1)}, "namespace.pt")

trained = network()
optimizer = torch.optim.Adam(trained.parameters())
loss = trained(torch.ones(2)).sum()
loss.backward()
optimizer.step()
checkpoint = {
    "epoch": 3,
    "run": {"state_dict": state},
    "optimizer": optimizer.state_dict(),
    "schedule": torch.optim.lr_scheduler.MultiStepLR(optimizer, [5]).state_dict(),
    "loss": loss.detach(),
    "generator": torch.ones(8, dtype=torch.uint8),
    "notes": [np.float64(0.5), {1, 2}, b"\xff", 2**70, -1, None, torch.device("cpu"), torch.Size([2]), torch.float16],
}
torch.save(checkpoint, "checkpoint.pt")
torch.serialization.set_crc32_options(False)
torch.save(state, "unchecked.pt")

arrays = {name: tensor.numpy() for name, tensor in state.items()}
np.savez("plain.npz", **arrays)
types = [">f4", ">f2", "<f2", "<f4"]
np.savez_compressed("fortran.npz", **{name: np.asfortranarray(arrays[name], dtype) for name, dtype in zip(arrays, types)})
np.savez("double.npz", **{name: array.astype(">f8") for name, array in arrays.items()})
np.savez("integers.npz", **arrays, steps=3, mask=np.zeros(2, [("shape", "?")]))
np.savez("objects.npz", {"weight": [[1.0]]})
