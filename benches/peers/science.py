"""JAX's and SciPy's side of `benches/science.rs`, on one thread and from the same first weights.

    cargo bench --bench science -- starts | python benches/peers/science.py
"""

import json
import os
import statistics
import sys
import time

for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

import jax
import numpy as np
import scipy
from scipy.optimize import least_squares, minimize

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

HIDDEN = 16


def microseconds(call, points, seconds=0.5):
    """The median of five windows, after a pass to warm up."""
    windows = []
    for window in range(6):
        start, calls = time.perf_counter(), 0
        while calls == 0 or (window and time.perf_counter() - start < seconds / 5):
            for point in points:
                call(point).block_until_ready()
            calls += len(points)
        windows.append((time.perf_counter() - start) * 1e6 / calls)
    return statistics.median(windows[1:])


def derivatives(dtype):
    rng, widths = np.random.default_rng(0), [17, 64, 64, 6]
    layers = [
        (rng.normal(0, n**-0.5, (m, n)).astype(dtype), rng.normal(0, 0.1, m).astype(dtype))
        for n, m in zip(widths, widths[1:])
    ]
    points = [jax.device_put(rng.normal(size=widths[0]).astype(dtype)) for _ in range(256)]

    def network(x):
        for weights, bias in layers[:-1]:
            x = jax.numpy.tanh(weights @ x + bias)
        return layers[-1][0] @ x + layers[-1][1]

    def timed(function):
        return microseconds(jax.jit(function).lower(points[0]).compile(), points)

    jacobian = min(timed(mode(network)) for mode in (jax.jacfwd, jax.jacrev))
    hessian = timed(jax.hessian(lambda x: network(x)[0]))
    print(
        f"JAX {jax.__version__}, {dtype.__name__}: forward {timed(network):.2f} us, "
        f"Jacobian {jacobian:.2f} us, Hessian {hessian:.2f} us"
    )


def sample(count):
    x = np.linspace(-1, 1, count)
    return x, np.sin(2 * np.pi * x) * np.exp(-x)


def hidden(p, x):
    return np.tanh(np.outer(x, p[:HIDDEN]) + p[HIDDEN : 2 * HIDDEN])


def residuals(p, x, y):
    return hidden(p, x) @ p[2 * HIDDEN : -1] + p[-1] - y


def jacobian(p, x, _y):
    h = hidden(p, x)
    deltas = (1 - h * h) * p[2 * HIDDEN : -1]
    return np.hstack([deltas * x[:, None], deltas, h, np.ones((len(x), 1))])


def loss_and_gradient(p, x, y):
    h = hidden(p, x)
    r = h @ p[2 * HIDDEN : -1] + p[-1] - y
    slopes, outer = 1 - h * h, p[2 * HIDDEN : -1]
    gradient = np.concatenate([(r * x) @ slopes * outer, r @ slopes * outer, r @ h, [r.sum()]])
    return r @ r / len(x), gradient * (2 / len(x))


def minpack(start, data, scale):
    tolerances = dict(ftol=1e-15, xtol=1e-15, gtol=1e-15)
    return least_squares(
        residuals, start, jacobian, method="lm", x_scale=scale, max_nfev=1000, args=data, **tolerances
    ).x


def lbfgs(start, data):
    options = dict(maxiter=5000, maxfun=10**6, ftol=0, gtol=0)
    return minimize(loss_and_gradient, start, data, "L-BFGS-B", jac=True, options=options).x


def fits(name, fit, starts):
    train, test, times, errors = sample(200), sample(1001), [], []
    for start in starts:
        clock = time.perf_counter()
        found = fit(start, train)
        times.append((time.perf_counter() - clock) * 1e3)
        errors.append(np.mean(residuals(found, *test) ** 2))
    print(
        f"SciPy {scipy.__version__}, {name}, medians: {statistics.median(times):.0f} ms, "
        f"test mse {statistics.median(errors):.2e}"
    )


starts = [np.array(json.loads(line)) for line in sys.stdin]
derivatives(np.float32)
derivatives(np.float64)
for scale in "jac", 1.0:
    name = f"MINPACK with x_scale={scale}, 1,000 evaluations"
    fits(name, lambda start, data: minpack(start, data, scale), starts)
fits("L-BFGS-B, 5,000 iterations", lbfgs, starts)
