#!/usr/bin/env python3
"""Rewrites the two JSON files beside this script. Needs torch and scikit-learn.

pytorch.json holds short training runs in float64, and scikit_learn.json holds metrics.
"""
import json
from pathlib import Path

import numpy as np
import sklearn
import torch
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight
from torch import nn, optim
from torch.nn import functional as F
from torch.optim import lr_scheduler as lr

torch.set_default_dtype(torch.float64)
rng = np.random.default_rng(0)

# Four batches, the last one short, for 25 epochs: 100 steps.
SAMPLES, BATCH, EPOCHS = 14, 4, 25
INPUTS, HIDDEN, OUTPUTS = 3, 5, 4


def normal(*shape):
    return rng.standard_normal(shape).round(2)


DATA = {
    "inputs": 2 * normal(SAMPLES, INPUTS),
    "values": normal(SAMPLES, OUTPUTS),
    "pairs": normal(SAMPLES, OUTPUTS // 2),
    "counts": rng.poisson(2, (SAMPLES, OUTPUTS)).astype(float),
    "flags": rng.integers(0, 2, (SAMPLES, OUTPUTS)).astype(float),
    "probabilities": rng.multinomial(8, [1 / OUTPUTS] * OUTPUTS, SAMPLES) / 8,
    "labels": rng.permutation([0] * 6 + [1] * 4 + [2] * 3 + [3]),
    "gaps": np.where(rng.random((SAMPLES, OUTPUTS)) < 0.3, np.nan, normal(SAMPLES, OUTPUTS)),
    "weights": rng.integers(1, 9, SAMPLES) / 4,
    "start": normal(64) / 2,
}


def train(
    activation=torch.tanh,
    last=lambda z: z,
    norm=False,
    loss=F.mse_loss,
    targets="values",
    weighted=False,
    count=len,
    optimizer=lambda groups: optim.Adam(groups, 0.01),
    each_epoch=None,
    each_step=None,
    clip=None,
    l1=0.0,
    l2=0.0,
):
    """One run. `count` gives what a batch's loss counts for in its epoch's; None sums them."""
    first, second = nn.Linear(INPUTS, HIDDEN), nn.Linear(HIDDEN, OUTPUTS)
    middle = nn.LayerNorm(HIDDEN) if norm else nn.Identity()
    parameters = [*first.parameters(), *middle.parameters(), *second.parameters()]
    start = iter(DATA["start"])
    for parameter in parameters:
        # The crate's flat order takes a weight matrix column by column.
        values = torch.tensor([next(start) for _ in range(parameter.numel())])
        parameter.data.copy_(values.reshape(parameter.t().shape).t())
    matrices = [first.weight, second.weight]
    vectors = [parameter for parameter in parameters if parameter.dim() == 1]
    descent = optimizer([{"params": matrices}, {"params": vectors, "weight_decay": 0.0}])
    each_epoch, each_step = (make and make(descent) for make in (each_epoch, each_step))
    batches = [torch.tensor(DATA[name]).split(BATCH) for name in ("inputs", targets, "weights")]

    def weight_of(t, w):
        return w.sum().item() if weighted else float(count(t)) if count else 1.0

    mean_weight = sum(weight_of(t, w) for _, t, w in zip(*batches)) / SAMPLES
    losses, clipped = [], 0
    for _ in range(EPOCHS):
        total = counted = 0.0
        for x, t, w in zip(*batches):
            y = last(second(activation(middle(first(x)))))
            share = weight_of(t, w)
            value = (loss(y, t, reduction="none").mean(1) * w).sum() / share if weighted else loss(y, t)
            total, counted = total + value.item() * share, counted + share
            descent.zero_grad()
            # The crate divides a batch by the weight that as many average samples would have.
            (value * (share / (mean_weight * len(x)) if count else 1.0)).backward()
            if clip:
                length = nn.utils.get_total_norm([parameter.grad for parameter in parameters])
                clipped += length > clip
                # PyTorch adds 1e-6 to the norm, which the crate does not.
                nn.utils.clip_grads_with_norm_(parameters, clip, length - 1e-6)
            sum(l1 * m.abs().sum() + l2 / 2 * m.square().sum() for m in matrices).backward()
            descent.step()
            if each_step:
                each_step.step()
        losses.append(total / counted if count else total)
        if each_epoch:
            each_epoch.step(*losses[-1:] if isinstance(each_epoch, lr.ReduceLROnPlateau) else [])
    assert not clip or 0 < clipped < 100, "some steps should be clipped, and some not"
    assert not each_epoch or descent.param_groups[0]["lr"] < descent.defaults["lr"]
    flat = torch.cat([parameter.t().flatten() for parameter in parameters])
    return {"losses": losses[::6], "parameters": flat.tolist()}


class DecayingSgd(optim.SGD):
    """PyTorch's SGD has no decoupled decay, so this shrinks the weights as its AdamW does."""

    def step(self):
        group = self.param_groups[0]
        for matrix in group["params"]:
            matrix.data *= 1 - group["lr"] * 0.1
        super().step()


def warm_cosine(descent):
    phases = [lr.LinearLR(descent, 0.1, total_iters=9), lr.CosineAnnealingLR(descent, 90)]
    return lr.SequentialLR(descent, phases, [10])


def with_class_weights(weights):
    weights = torch.tensor(weights)
    return dict(
        loss=lambda y, t: F.cross_entropy(y, t, weights),
        targets="labels",
        count=lambda t: weights[t].sum(),
    )


def sgd(rate, **options):
    return lambda groups: optim.SGD(groups, rate, **options)


binary = F.binary_cross_entropy_with_logits
RUNS = {
    "sgd": dict(optimizer=sgd(0.05)),
    "momentum": dict(optimizer=sgd(0.05, momentum=0.9)),
    "nesterov": dict(optimizer=sgd(0.05, momentum=0.9, nesterov=True)),
    "sgd_decay": dict(optimizer=lambda g: DecayingSgd(g, 0.05, momentum=0.9)),
    "adam": {},
    "adam_tuned": dict(optimizer=lambda g: optim.Adam(g, 0.02, (0.8, 0.95), 1e-3)),
    "adamw": dict(optimizer=lambda g: optim.AdamW(g, 0.01)),
    "adamw_tuned": dict(optimizer=lambda g: optim.AdamW(g, 0.02, (0.8, 0.95), 1e-3, 0.3)),
    "rmsprop": dict(optimizer=lambda g: optim.RMSprop(g, 0.005)),
    "rmsprop_tuned": dict(optimizer=lambda g: optim.RMSprop(g, 0.005, 0.9, 1e-3)),
    "adagrad": dict(optimizer=lambda g: optim.Adagrad(g, 0.05)),
    "identity": dict(activation=lambda z: z),
    "relu": dict(activation=F.relu),
    "leaky_relu": dict(activation=F.leaky_relu),
    "leaky_relu(0.3)": dict(activation=nn.LeakyReLU(0.3)),
    "sigmoid": dict(activation=torch.sigmoid),
    "softplus": dict(activation=F.softplus),
    "elu": dict(activation=F.elu),
    "elu(0.5)": dict(activation=nn.ELU(0.5)),
    "selu": dict(activation=F.selu),
    "gelu": dict(activation=F.gelu),
    "gelu_tanh": dict(activation=nn.GELU("tanh")),
    "silu": dict(activation=F.silu),
    "mish": dict(activation=F.mish),
    "sine": dict(activation=torch.sin),
    "sine(2)": dict(activation=lambda z: torch.sin(2 * z)),
    "hard_clip": dict(activation=F.hardtanh),
    "hard_clip(-0.5, 2)": dict(activation=nn.Hardtanh(-0.5, 2)),
    "softsign": dict(activation=F.softsign),
    "exp": dict(activation=torch.exp),
    "hard_swish": dict(activation=F.hardswish),
    "softmax": dict(last=nn.Softmax(1)),
    "log_softmax": dict(last=nn.LogSoftmax(1)),
    "layer_norm": dict(norm=True),
    "layer_norm_decay": dict(
        norm=True, activation=F.relu, l1=0.01, optimizer=lambda g: optim.AdamW(g, 0.01, weight_decay=0.3)
    ),
    "sum_of_squares": dict(loss=nn.MSELoss(reduction="sum"), count=None, optimizer=sgd(0.005)),
    "absolute": dict(loss=F.l1_loss),
    "huber": dict(loss=nn.HuberLoss(delta=0.7)),
    "quantile": dict(loss=lambda y, t: torch.maximum(0.8 * (t - y), 0.2 * (y - t)).mean()),
    "poisson": dict(loss=F.poisson_nll_loss, targets="counts"),
    "gaussian": dict(loss=lambda y, t: F.gaussian_nll_loss(y[:, :2], t, y[:, 2:].exp()), targets="pairs"),
    "cross_entropy": dict(loss=F.cross_entropy, targets="labels"),
    "cross_entropy_soft": dict(loss=F.cross_entropy, targets="probabilities"),
    "cross_entropy_smoothed": dict(loss=nn.CrossEntropyLoss(label_smoothing=0.1), targets="labels"),
    "binary": dict(loss=binary, targets="flags"),
    "binary_smoothed": dict(loss=lambda y, t: binary(y, 0.9 * t + 0.05), targets="flags"),
    "step": dict(each_epoch=lambda d: lr.StepLR(d, 7, 0.5)),
    "exponential": dict(each_epoch=lambda d: lr.ExponentialLR(d, 0.9)),
    "cosine": dict(each_step=lambda d: lr.CosineAnnealingLR(d, 100)),
    "warm_cosine": dict(each_step=warm_cosine),
    "plateau": dict(
        optimizer=lambda g: optim.Adam(g, 0.8),
        each_epoch=lambda d: lr.ReduceLROnPlateau(d, factor=0.5, patience=1),
    ),
    "closure": dict(each_step=lambda d: lr.LambdaLR(d, lambda step: 1 / (1 + step / 20))),
    "clip": dict(optimizer=sgd(0.05, momentum=0.9), clip=0.6),
    "l1": dict(l1=0.01),
    "l2": dict(optimizer=lambda g: optim.Adam(g, 0.01, weight_decay=0.05)),
    "adagrad_with_all": dict(optimizer=lambda g: optim.Adagrad(g, 0.05), clip=0.6, l1=0.01, l2=0.05),
    "sample_weights": dict(weighted=True),
    "class_weights": with_class_weights([0.5, 2.0, 1.0, 3.0]),
    "balanced_classes": with_class_weights(
        compute_class_weight("balanced", classes=np.arange(OUTPUTS), y=DATA["labels"])
    ),
    "missing_targets": dict(
        loss=lambda y, t: F.mse_loss(y[~t.isnan()], t[~t.isnan()]),
        targets="gaps",
        count=lambda t: (~t.isnan()).sum(),
    ),
}


def classification(probabilities, actual):
    binary = probabilities.ndim == 1
    predicted = (probabilities >= 0.5).astype(int) if binary else probabilities.argmax(1)
    classes = range(2 if binary else probabilities.shape[1])

    def scores(**options):
        return metrics.precision_recall_fscore_support(actual, predicted, zero_division=0, **options)

    return {
        "outputs": probabilities,
        "actual": actual,
        "predicted": predicted,
        "accuracy": metrics.accuracy_score(actual, predicted),
        "confusion": metrics.confusion_matrix(actual, predicted),
        "per_class": np.transpose(scores(labels=classes)),
        "macro": scores(average="macro")[:3],
        "weighted": scores(average="weighted")[:3],
        "roc_auc": metrics.roc_auc_score(actual, probabilities, multi_class="ovr"),
        "log_loss": metrics.log_loss(actual, probabilities),
    }


def regression(outputs, targets):
    return {
        "outputs": outputs,
        "targets": targets,
        "rmse": metrics.root_mean_squared_error(targets, outputs),
        "mae": metrics.mean_absolute_error(targets, outputs),
        "r2": metrics.r2_score(targets, outputs),
    }


def scored():
    """Probabilities come in eighths, so that there are ties, zeros and ones."""
    actual = rng.choice(4, 40, p=[0.45, 0.3, 0.15, 0.1])
    several = np.array([rng.multinomial(8, 0.2 + 0.2 * np.eye(4)[label]) for label in actual]) / 8
    timid = np.array([[*rng.multinomial(7, [1 / 3] * 3), 1] for _ in actual]) / 8
    flags = actual % 2
    single = rng.binomial(8, 0.3 + 0.3 * flags) / 8
    targets = normal(20, 3) * [1, 10, 100]
    constant = np.ones((20, 3)) * [2, 3, 4]
    return {
        "one_output": classification(single, flags),
        "four_classes": classification(several, actual),
        "class_never_predicted": classification(timid, actual),
        "one_value": regression(targets[:, 0] + normal(20) / 2, targets[:, 0]),
        "three_values": regression(targets + 3 * normal(20, 3), targets),
        "constant_targets": regression(constant + [0, 1, 2], constant),
    }


def plain(value):
    """Flat lists, sample after sample, with 13 digits. NaN becomes null."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if np.ndim(value):
        return [plain(item) for item in np.ravel(value).tolist()]
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.13g}")
    return value


def write(name, entries):
    lines = (f'"{key}":{json.dumps(plain(value), separators=",:")}' for key, value in entries.items())
    Path(__file__).with_name(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


runs = {name: train(**options) for name, options in RUNS.items()}
write("pytorch.json", {"version": torch.__version__, **DATA, **runs})
write("scikit_learn.json", {"version": sklearn.__version__, **scored()})
