#!/usr/bin/env python3
"""Trains the network of `examples/fashion_mnist.rs` in other libraries, and prints each one's time.

    fashion_mnist.py DIR [--epochs N] [--peers torch,jax,sklearn]

As in the example, the time is that of training alone, on all the cores that the process may use.
The peers get their inputs already standardised, and JAX's compilation is timed apart. scikit-learn
has no dropout, label smoothing or schedule for Adam, so it trains the same layers without them, at
its default rate.
"""
import argparse
import gzip
import math
import time
import warnings
from pathlib import Path

import numpy as np

WIDTHS, BATCH, EPOCHS = (784, 512, 512, 10), 128, 15
RATE, WARM_UP, DROPOUT, SMOOTHING = 1.5e-3, 0.4, 0.15, 0.1


def read(folder, part):
    def values(kind, header):
        packed = (folder / f"{part}-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    pixels = values("images-idx3", 16).reshape(-1, WIDTHS[0])
    return np.sqrt(pixels.astype(np.float32) / 255), values("labels-idx1", 8).astype(np.int64)


def rates(samples, epochs):
    """The learning rate of each step, as `Schedule::cosine` gives it."""
    steps = epochs * math.ceil(samples / BATCH)
    rising = int(WARM_UP * steps)
    falling = 0.5 + 0.5 * np.cos(np.pi * np.arange(steps - rising) / (steps - rising))
    return RATE * np.concatenate([np.arange(1, rising + 1) / max(rising, 1), falling])


def first_weights():
    """He's for the hidden layers and Glorot's for the last, inputs by outputs."""
    rng, shapes = np.random.default_rng(0), list(zip(WIDTHS, WIDTHS[1:]))
    hidden = [rng.standard_normal(shape) * (2 / shape[0]) ** 0.5 for shape in shapes[:-1]]
    last = rng.uniform(-1, 1, shapes[-1]) * (6 / sum(shapes[-1])) ** 0.5
    return [weights.astype(np.float32) for weights in (*hidden, last)]


def with_torch(x, y, epochs):
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    layers = []
    for weights in first_weights():
        linear = nn.Linear(*weights.shape)
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.zeros_like(linear.bias)})
        layers += [linear, nn.ReLU(inplace=True), nn.Dropout(DROPOUT)]
    network, loss = nn.Sequential(*layers[:-2]), nn.CrossEntropyLoss(label_smoothing=SMOOTHING)
    adam = torch.optim.Adam(network.parameters(), fused=True)
    x, y, rate = torch.from_numpy(x), torch.from_numpy(y), iter(rates(len(x), epochs).tolist())
    start = time.perf_counter()
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(BATCH):
            adam.param_groups[0]["lr"] = next(rate)
            adam.zero_grad()
            loss(network(x.index_select(0, batch)), y[batch]).backward()
            adam.step()
    seconds = time.perf_counter() - start
    return seconds, lambda x: network.eval()(torch.from_numpy(x)).argmax(1).numpy()


def with_jax(x, y, epochs):
    """A whole epoch compiles into one `scan`, so no Python runs between steps."""
    import jax
    import optax

    table = jax.numpy.asarray(rates(len(x), epochs))
    adam = optax.adam(lambda step: table[step])

    def forward(layers, x, key=None):
        for index, (weights, bias) in enumerate(layers[:-1]):
            x = jax.nn.relu(x @ weights + bias)
            if key is not None:
                x *= jax.random.bernoulli(jax.random.fold_in(key, index), 1 - DROPOUT, x.shape) / (1 - DROPOUT)
        return x @ layers[-1][0] + layers[-1][1]

    def loss(layers, x, y, key):
        targets = optax.smooth_labels(jax.nn.one_hot(y, WIDTHS[-1]), SMOOTHING)
        return optax.softmax_cross_entropy(forward(layers, x, key), targets).mean()

    def epoch(state, x, y, order):
        def step(state, batch):
            layers, moments, key = state
            key, mask = jax.random.split(key)
            updates, moments = adam.update(jax.grad(loss)(layers, x[batch], y[batch], mask), moments)
            return (optax.apply_updates(layers, updates), moments, key), None

        whole = len(order) // BATCH * BATCH
        state, _ = jax.lax.scan(step, state, order[:whole].reshape(-1, BATCH))
        return step(state, order[whole:])[0] if whole < len(order) else state

    layers = [(weights, np.zeros(weights.shape[1], np.float32)) for weights in first_weights()]
    layers, x, y = jax.device_put((layers, x, y))
    state, rng = (layers, adam.init(layers), jax.random.key(0)), np.random.default_rng(0)
    start = time.perf_counter()
    compiled = jax.jit(epoch, donate_argnums=0).lower(state, x, y, rng.permutation(len(x))).compile()
    print(f"jax compiled in {time.perf_counter() - start:.2f} s")
    start = time.perf_counter()
    for _ in range(epochs):
        state = jax.block_until_ready(compiled(state, x, y, rng.permutation(len(x))))
    return time.perf_counter() - start, lambda x: np.asarray(forward(state[0], x)).argmax(1)


def with_sklearn(x, y, epochs):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    network = MLPClassifier(WIDTHS[1:-1], batch_size=BATCH, max_iter=epochs, n_iter_no_change=epochs, random_state=0)
    start = time.perf_counter()
    network.fit(x, y)
    return time.perf_counter() - start, network.predict


PEERS = {"torch": with_torch, "jax": with_jax, "sklearn": with_sklearn}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path, metavar="DIR")
parser.add_argument("--epochs", type=int, default=EPOCHS)
parser.add_argument("--peers", default=",".join(PEERS))
options = parser.parse_args()
(pixels, labels), (test_pixels, test_labels) = read(options.folder, "train"), read(options.folder, "t10k")
mean, deviation = pixels.mean(0), pixels.std(0)
pixels, test_pixels = (pixels - mean) / deviation, (test_pixels - mean) / deviation
for peer in options.peers.split(","):
    seconds, predict = PEERS[peer](pixels, labels, options.epochs)
    accuracy = np.mean(predict(test_pixels) == test_labels)
    print(f"{peer} trained in {seconds:.2f} s, test accuracy: {accuracy:.4f}", flush=True)
