#!/usr/bin/env python3
"""What `benches/physics.rs` times, as one compiled JAX function, with derivatives in either mode."""
import time

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def network(layers, points):
    for weights, bias in layers[:-1]:
        points = jnp.tanh(points @ weights + bias)
    return (points @ layers[-1][0] + layers[-1][1])[..., 0]


def forward_mode(layers, points):
    along = lambda f, axis: lambda p: jax.jvp(f, (p,), (jnp.zeros_like(p).at[:, axis].set(1),))[1]
    u = lambda p: network(layers, p)
    return along(u, 1)(points) + u(points) * along(u, 0)(points) - 0.01 / np.pi * along(along(u, 0), 0)(points)


def reverse_mode(layers, points):
    slopes = jax.grad(lambda p: network(layers, p).sum())
    u_x, u_t = slopes(points).T
    return u_t + network(layers, points) * u_x - 0.01 / np.pi * jax.grad(lambda p: slopes(p)[:, 0].sum())(points)[:, 0]


def microseconds(residuals, count, width, dtype):
    @jax.jit
    def step(layers, means, squares, number, points):
        gradient = jax.grad(lambda own: (residuals(own, points) ** 2).mean())(layers)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradient)
        move = lambda w, m, v: w - 1e-3 * m / (1 - 0.9**number) / (jnp.sqrt(v / (1 - 0.999**number)) + 1e-8)
        return jax.tree.map(move, layers, means, squares), means, squares, number + 1

    rng, widths = np.random.default_rng(0), [2, width, width, width, 1]
    layers = [(jnp.array(rng.normal(size=(i, o)) * (2 / (i + o)) ** 0.5, dtype), jnp.zeros(o, dtype)) for i, o in zip(widths, widths[1:])]
    zeros, points = jax.tree.map(jnp.zeros_like, layers), jnp.array(rng.uniform([-1, 0], 1, (count, 2)), dtype)
    state, times = jax.block_until_ready(step(layers, zeros, zeros, jnp.ones((), dtype), points)), []
    while sum(times) < 0.1:
        start = time.perf_counter()
        for _ in range(10):
            state = step(*state, points)
        jax.block_until_ready(state)
        times.append((time.perf_counter() - start) / 10)
    return 1e6 * np.median(times)


for count, width in [(256, 32), (32, 16), (4096, 64)]:
    single, double = (min(microseconds(mode, count, width, dtype) for mode in (forward_mode, reverse_mode)) for dtype in ("float32", "float64"))
    print(f"{count} points, width {width}: f32 {single:.0f} µs, f64 {double:.0f} µs")
