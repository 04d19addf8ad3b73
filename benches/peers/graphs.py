#!/usr/bin/env python3
"""Times the steps of `benches/graphs.rs` in turn with JAX's and PyTorch's, on one core.

Run it from the project's root, after `cargo bench --all-features --bench graphs --no-run`. It exits
with 1 if a step takes more than its share of the peer's time.
"""
import os
import statistics
import subprocess
import sys
import time

# The peers are faster if the allocator keeps freed memory, which must be set before the process starts.
SETTINGS = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25), "OMP_NUM_THREADS": "1"}
if not SETTINGS.items() <= os.environ.items():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | SETTINGS)

import jax  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from jax import numpy as jnp  # noqa: E402
from torch import nn  # noqa: E402

BATCHES, INPUTS, ROUNDS = 16, 17, 3


def microseconds(one_pass):
    """Three passes to warm up, then the median of five windows."""

    def window(seconds):
        start, passes = time.perf_counter(), 0
        while passes == 0 or time.perf_counter() - start < seconds:
            one_pass()
            passes += 1
        return (time.perf_counter() - start) * 1e6 / passes / BATCHES

    for _ in range(3):
        window(0)
    return statistics.median(window(0.1) for _ in range(5))


def residual(width, batch):
    """A whole pass over the batches is compiled into one `scan`."""
    width, batch, rng = int(width), int(batch), np.random.default_rng(0)
    normal = lambda *shape: jnp.array(rng.standard_normal(shape), jnp.float32)
    layers = [(normal(n, m) / n**0.5, jnp.zeros(m)) for n, m in [(INPUTS, width), *[(width, width)] * 4, (width, 1)]]
    parameters = layers, [(jnp.ones(width), jnp.zeros(width)) for _ in range(3)]

    def loss(parameters, x, y):
        dense = lambda index, x: x @ parameters[0][index][0] + parameters[0][index][1]
        norm = lambda index, x: jax.nn.standardize(x) * parameters[1][index][0] + parameters[1][index][1]
        x = dense(0, x)
        for block in range(2):
            x += dense(2 * block + 2, jax.nn.relu(dense(2 * block + 1, norm(block, x))))
        return jnp.mean((dense(5, norm(2, x)) - y) ** 2)

    def step(state, data):
        parameters, m, v, t = state
        value, g = jax.value_and_grad(loss)(parameters, *data)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return (jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), parameters, m, v), m, v, t + 1), value

    run = jax.jit(lambda state, data: jax.lax.scan(step, state, data)[0], donate_argnums=0)
    data = normal(BATCHES, batch, INPUTS), normal(BATCHES, batch, 1)
    state = [(parameters, *(jax.tree.map(jnp.zeros_like, parameters) for _ in "mv"), jnp.float32(1))]
    return microseconds(lambda: state.append(jax.block_until_ready(run(state.pop(), data))))


def sparse(widths, entries, batch):
    (inputs, *widths), entries, batch = map(int, widths.split(",")), int(entries), int(batch)
    bag, bias = nn.EmbeddingBag(inputs, widths[0], mode="sum", sparse=True), nn.Parameter(torch.zeros(widths[0]))
    nn.init.normal_(bag.weight, std=inputs**-0.5)
    rest = nn.Sequential(*(part for shape in zip(widths, widths[1:]) for part in (nn.ReLU(), nn.Linear(*shape))))
    optimizers = torch.optim.SparseAdam(bag.parameters()), torch.optim.Adam([bias, *rest.parameters()], fused=True)
    batches = [(torch.randint(inputs, (batch, entries)), torch.randn(batch, widths[-1])) for _ in range(BATCHES)]

    def one_pass():
        for x, y in batches:
            for optimizer in optimizers:
                optimizer.zero_grad()
            nn.functional.mse_loss(rest(bag(x) + bias), y).backward()
            for optimizer in optimizers:
                optimizer.step()

    return microseconds(one_pass)


def ours(words):
    command = ["cargo", "bench", "--quiet", "--all-features", "--bench", "graphs", "--", *words]
    plain = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=plain).stdout
    print(printed, end="")
    return float(printed.split("step ")[1].split()[0])


torch.set_num_threads(1)
torch.set_flush_denormal(True)
missed = []
for line, share in [("residual 64 64", 0.5), ("residual 256 256", 0.75), ("sparse 40960,256,32,1 30 256", 0.5)]:
    peer, *sizes = words = line.split()
    own, theirs = map(statistics.median, zip(*((ours(words), globals()[peer](*sizes)) for _ in range(ROUNDS))))
    print(f"{line}: {own:.1f} against {theirs:.1f}, a share of {own / theirs:.2f}", flush=True)
    missed += [line] * (own > share * theirs)
sys.exit(f"too slow: {', '.join(missed)}" if missed else 0)
