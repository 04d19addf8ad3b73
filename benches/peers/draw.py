#!/usr/bin/env python3
"""Prints ten random workloads for `race.py --workloads`: draw.py SEED."""
import math
import random
import sys

rng = random.Random(int(sys.argv[1]))


def size(low, high):
    """Small and large sizes are equally likely."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


for mode in ["train", "infer"] * 5:
    widths = [size(1, 1000), *(size(4, 600) for _ in range(rng.randint(1, 3))), size(1, 50)]
    words = [mode, ",".join(map(str, widths)), rng.choice(["relu", "relu", "tanh", "sigmoid"])]
    if mode == "train":
        words += [rng.choice(["mse", "xent"]) if widths[-1] > 1 else "mse", size(4, 512)]
    else:
        words += [rng.choice([1, size(2, 1024)])]
    print(*words)
