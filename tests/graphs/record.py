"""Records 100 of PyTorch's steps on a residual network with two heads, on sparse samples, and with Muon.

    python tests/graphs/record.py > tests/graphs/pytorch.json
"""

import json

import torch
import torch.nn.functional as F
from torch import nn

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)


def draw(*shape):
    """Short decimals, which keep the file small."""
    return torch.round(torch.rand(*shape) * 2 - 1, decimals=2)


def flat(parameters):
    """A linear layer's weights go column by column."""
    return torch.cat([p.t().flatten() for p in parameters]).tolist()


def train(parameters, optimizers, loss_of):
    for parameter in parameters:
        parameter.data = draw(*parameter.shape)
    start, losses = flat(parameters), []
    for step in range(100):
        for optimizer in optimizers:
            optimizer.zero_grad()
        loss = loss_of(step % 2)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        losses.append(loss.item())
    return {"start": start, "losses": losses[::11], "end": flat(parameters)}


def residual():
    layers = [nn.Linear(*shape) for shape in [(3, 4), (4, 6), (6, 4), (4, 6), (6, 4), (4, 3), (4, 1)]]
    norms = [nn.LayerNorm(4), nn.RMSNorm(4, 1e-5)]
    parameters = [p for part in layers + norms for p in part.parameters()]
    x, classes, values = draw(2, 5, 3), torch.randint(3, (2, 5)), draw(2, 5, 1)

    def loss_of(batch):
        h = layers[0](x[batch])
        h = h + layers[2](layers[1](norms[0](h)).relu())
        h = h + layers[4](F.gelu(layers[3](norms[1](h))))
        return F.cross_entropy(layers[5](h), classes[batch]) + 0.5 * F.mse_loss(layers[6](h).tanh(), values[batch])

    targets = torch.cat([classes[..., None], values], 2)
    run = train(parameters, [torch.optim.Adam(parameters, 0.01)], loss_of)
    return {"inputs": x.flatten().tolist(), "targets": targets.flatten().tolist(), **run}


def bag():
    """`SparseAdam` adds its epsilon before the bias correction, so that is made negligible."""
    table, last = nn.Parameter(torch.empty(3, 20)), nn.Linear(3, 1)
    rows = nn.Parameter(torch.empty(20, 3))
    parameters = [table, *last.parameters()]
    indices, values = torch.randint(20, (2, 5, 3)), draw(2, 5, 1)
    optimizers = [torch.optim.SparseAdam([rows], 0.01, eps=1e-30), torch.optim.Adam(last.parameters(), 0.01, eps=1e-30)]

    def loss_of(batch):
        rows.data = table.data.t()
        return F.mse_loss(last(F.embedding(indices[batch], rows, sparse=True).sum(1).tanh()), values[batch])

    run = train(parameters, optimizers, loss_of)
    return {"inputs": indices.double().flatten().tolist(), "targets": values.flatten().tolist(), **run}


def muon():
    """PyTorch's Muon rounds to bfloat16, so that name is made to mean float64."""
    torch.bfloat16 = torch.float64
    layers = [nn.Linear(*shape) for shape in [(3, 13), (13, 4), (4, 3), (3, 1)]]
    parameters = [p for layer in layers for p in layer.parameters()]
    x, values = draw(2, 5, 3), draw(2, 5, 1)
    groups = [{"params": [layers[3].weight]}, {"params": [layer.bias for layer in layers], "weight_decay": 0}]
    optimizers = [
        torch.optim.Muon([layer.weight for layer in layers[:3]], 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, 0.01, weight_decay=0.1),
    ]

    def loss_of(batch):
        h = x[batch] + layers[2](layers[1](layers[0](x[batch]).tanh()).tanh())
        return F.mse_loss(layers[3](h), values[batch])

    return {"inputs": x.flatten().tolist(), "targets": values.flatten().tolist(), **train(parameters, optimizers, loss_of)}


print(json.dumps({"residual": residual(), "bag": bag(), "muon": muon()}))
