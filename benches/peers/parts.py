#!/usr/bin/env python3
"""Times each activation, loss and optimiser in PyTorch and in `benches/parts.rs`, in turn.

    parts.py [PART..]

Run it from the project's root, after `cargo bench --all-features --bench parts --no-run`. It
prints a Markdown table, and exits with 1 unless the crate is at least twice as fast on the small
network and at least as fast on the large one.
"""
import os
import statistics
import subprocess
import sys
import time

# PyTorch is faster if the allocator keeps freed memory, which must be set before the process starts.
SETTINGS = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25), "OMP_NUM_THREADS": "1"}
if not SETTINGS.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | SETTINGS)

import torch  # noqa: E402
from torch import nn, optim  # noqa: E402
from torch.nn import functional as F  # noqa: E402

# Widths, batch size and number of batches, as in parts.rs, and the least speed-up.
SIZES = [((16, 64, 64, 4), 32, 64, 2), ((784, 512, 512, 10), 256, 8, 1)]
RATE, SECONDS = 1e-4, 0.2

HIDDEN = {
    "identity": lambda z: z,
    "relu": torch.relu_,
    "leaky_relu": F.leaky_relu,
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
    "softplus": F.softplus,
    "elu": F.elu,
    "selu": F.selu,
    "gelu": F.gelu,
    "gelu_tanh": nn.GELU("tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "sine": torch.sin,
    "hard_clip": F.hardtanh,
    "dropout": lambda z: F.dropout(torch.relu_(z), 0.2),
    "layer_norm": torch.relu_,
}
LAST = {"softmax": nn.Softmax(1), "log_softmax": nn.LogSoftmax(1)}


def quantile(y, t):
    shortfall = t - y
    return torch.maximum(0.9 * shortfall, -0.1 * shortfall).mean()


def gaussian(y, t):
    """Written out, since `gaussian_nll_loss` spends time on checks."""
    mean, log_variance = y.chunk(2, 1)
    return 0.5 * (log_variance + (mean - t).square() * (-log_variance).exp()).mean()


LOSSES = {
    "sum_of_squares": nn.MSELoss(reduction="sum"),
    "absolute": F.l1_loss,
    "huber": F.huber_loss,
    "quantile": quantile,
    "poisson": F.poisson_nll_loss,
    "gaussian": gaussian,
    "cross_entropy": F.cross_entropy,
    "smoothed": nn.CrossEntropyLoss(label_smoothing=0.1),
    "binary": F.binary_cross_entropy_with_logits,
}
OPTIMIZERS = {
    "sgd": lambda p: optim.SGD(p, RATE, fused=True),
    "momentum": lambda p: optim.SGD(p, RATE, 0.9, fused=True),
    "nesterov": lambda p: optim.SGD(p, RATE, 0.9, nesterov=True, fused=True),
    "adamw": lambda p: optim.AdamW(p, RATE, fused=True),
    "rmsprop": lambda p: optim.RMSprop(p, RATE, foreach=True),
}


def targets(part, batch, outputs):
    if part in ("cross_entropy", "smoothed"):
        return torch.randint(outputs, (batch,))
    values = torch.randn(batch, outputs // 2 if part == "gaussian" else outputs)
    return (values > 0).float() if part in ("poisson", "binary") else values


def microseconds(part, widths, batch, count):
    """Three passes to warm up, then the median of five windows."""
    layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
    norms = nn.ModuleList(map(nn.LayerNorm, widths[1:-1] if part == "layer_norm" else []))
    chain = []
    for index, layer in enumerate(layers):
        nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
        nn.init.zeros_(layer.bias)
        chain += [layer, *norms[index : index + 1], HIDDEN.get(part, torch.relu_)]
    chain[-1] = LAST.get(part, HIDDEN["identity"])
    loss = LOSSES.get(part, F.mse_loss)
    make = OPTIMIZERS.get(part, lambda p: optim.Adam(p, RATE, fused=True))
    optimizer = make([*layers.parameters(), *norms.parameters()])
    batches = [(torch.randn(batch, widths[0]), targets(part, batch, widths[-1])) for _ in range(count)]

    def window(seconds):
        start, steps = time.perf_counter(), 0
        while steps == 0 or time.perf_counter() - start < seconds:
            for x, t in batches:
                optimizer.zero_grad()
                for function in chain:
                    x = function(x)
                loss(x, t).backward()
                optimizer.step()
            steps += count
        return (time.perf_counter() - start) * 1e6 / steps

    for _ in range(3):
        window(0)
    return statistics.median(window(SECONDS / 5) for _ in range(5))


def ours(part):
    command = ["cargo", "bench", "--quiet", "--all-features", "--bench", "parts", "--", part]
    plain = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=plain).stdout
    return map(float, printed.split()[1:])


torch.manual_seed(0)
torch.set_num_threads(1)
torch.set_flush_denormal(True)
print("| part | small | PyTorch | speed-up | large | PyTorch | speed-up |\n|---|" + "--:|" * 6)
missed = []
for part in sys.argv[1:] or [*HIDDEN, *LAST, *LOSSES, *OPTIMIZERS]:
    row = f"| {part} |"
    for own, (*size, least) in zip(ours(part), SIZES):
        peer = microseconds(part, *size)
        row += f" {own:,.{1 if own < 100 else 0}f} | {peer:,.0f} | {peer / own:.{1 if least > 1 else 2}f} |"
        missed += [part] * (peer < least * own)
    print(row, flush=True)
sys.exit(f"too slow: {' '.join(missed)}" if missed else 0)
