"""Records PyTorch's derivatives for the tests beside this file.

    python tests/science/record.py > tests/science/pytorch.json
"""

import json

import torch
import torch.nn.functional as F
from torch.autograd.functional import hessian, jacobian

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softplus": F.softplus,
    "elu": F.elu,
    "selu": F.selu,
    "gelu": F.gelu,
    "gelu_tanh": lambda z: F.gelu(z, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "sine": torch.sin,
    "hard_clip": F.hardtanh,
    "softsign": F.softsign,
    "exp": torch.exp,
    "hard_swish": F.hardswish,
    "softmax": lambda z: F.softmax(z, 0),
    "log_softmax": lambda z: F.log_softmax(z, 0),
}


def draw(*shape):
    """Short decimals, which keep the file small."""
    return torch.round(torch.rand(*shape) * 2 - 1, decimals=2)


def by_columns(matrix):
    return matrix.T.flatten().tolist()


def record(widths, activations, norm=False):
    inputs, outputs = widths[0], widths[-1]
    shapes = list(zip(widths, widths[1:]))
    sizes = [size for n, m in shapes for size in [n * m, m] + [m, m] * norm]
    parameters, x = draw(sum(sizes)), draw(inputs)
    scalings = [[draw(n), torch.round(draw(n) + 1.5, decimals=2)] for n in (inputs, outputs)]
    (x_mean, x_deviation), (y_mean, y_deviation) = scalings

    def network(x, parameters=parameters):
        parts = iter(parameters.split(sizes))
        y = (x - x_mean) / x_deviation
        for (n, m), name in zip(shapes, activations):
            y = next(parts).reshape(n, m).T @ y + next(parts)
            if norm:
                y = F.layer_norm(y, [m], next(parts), next(parts))
            y = ACTIVATIONS[name](y)
        return y * y_deviation + y_mean

    case = {
        "widths": widths,
        "activations": activations,
        "norm": norm,
        "parameters": parameters.tolist(),
        "scalings": [[vector.tolist() for vector in pair] for pair in scalings],
        "input": x.tolist(),
        "outputs": network(x).tolist(),
        "jacobian": by_columns(jacobian(network, x)),
        "parameter_jacobian": by_columns(jacobian(lambda p: network(x, p), parameters)),
    }
    case["hessian"] = by_columns(hessian(lambda x: network(x)[-1], x))
    # The squared error of the Jacobian against all ones, in the network's units.
    p = parameters.clone().requires_grad_()
    errors = jacobian(lambda x: network(x, p), x, create_graph=True) - 1
    loss = (errors * x_deviation / y_deviation[:, None]).square().sum()
    case["jacobian_loss"] = loss.item()
    case["jacobian_loss_gradient"] = torch.autograd.grad(loss, p)[0].tolist()
    return case


cases = [
    record([[2, 3, 3], [3, 3, 2]][index % 2], [name, "tanh"])
    for index, name in enumerate(list(ACTIVATIONS)[:-2])
]
cases.append(record([3, 4, 3, 1], ["tanh", "silu", "identity"]))
for widths in [2, 4, 3], [4, 3, 3]:
    cases += [record(widths, ["tanh", last], norm=True) for last in ("softmax", "log_softmax")]
print("[" + ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases) + "]")
