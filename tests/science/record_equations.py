#!/usr/bin/env python3
"""Record what `equations.rs` compares with PyTorch: record_equations.py > equations.json"""
import json

import torch

torch.set_default_dtype(torch.float64)
shapes = [(4, 2), (3, 4), (4, 3), (2, 4)]
flat = (0.7 * torch.arange(1.0, 1 + sum(rows * (1 + columns) for rows, columns in shapes)).sin()).requires_grad_()
pieces = iter(flat.split([count for rows, columns in shapes for count in (rows * columns, rows)]))
layers = [(next(pieces).reshape(columns, rows), next(pieces)) for rows, columns in shapes]


def network(points):
    dense = lambda at, x: x @ layers[at][0] + layers[at][1]
    hidden = dense(0, (points - torch.tensor([1.0, -2.0])) / torch.tensor([2.0, 0.5])).tanh()
    hidden = hidden + dense(2, torch.nn.functional.silu(dense(1, hidden)))
    return dense(3, hidden) * torch.tensor([3.0, 0.25]) + torch.tensor([0.5, -1.0])


def by_inputs(values, points):
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0].T


inside = torch.tensor([[0.3, -1.8], [1.9, -2.4], [-0.7, -2.1]], requires_grad=True)
u, v = network(inside).T
(u_x, u_t), (v_x, v_t) = by_inputs(u, inside), by_inputs(v, inside)
u_xx, v_xt = by_inputs(u_x, inside)[0], by_inputs(v_x, inside)[1]
system = (u_t + u * u_x - 0.1 * u_xx) ** 2 + (v_xt.sin() - inside[:, 0] * v) ** 2
edge = network(torch.tensor([[0.0, -2.0], [2.0, -2.0]]))[:, 0] - 1
# The data's error is in the network's own units.
data = (network(torch.tensor([[1.0, -1.5]])) - torch.tensor([2.0, -0.5])) / torch.tensor([3.0, 0.25])
loss = system.mean() + 3 * (edge**2).mean() + (data**2).mean()
loss.backward()
derivatives = torch.stack([u, u_t, u_x, u_xx, v, v_xt]).T
print(json.dumps({"loss": loss.item(), "gradient": flat.grad.tolist(), "derivatives": derivatives.flatten().tolist()}))
