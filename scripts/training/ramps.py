"""Choosing the ramps of an additive model from the data, and storing the model."""

import csv
from itertools import pairwise

import numpy as np

from digitknn.reading.model import Additive

# A ramp runs between two neighbours of these quantiles. Rare values have their own: marks do.
QUANTILES = 0.003, 0.04, 0.15, 0.4, 0.7, 0.92, 0.997


def joined(measures):
    """Many dicts of measures as one."""
    return {
        name: np.concatenate([each[name] for each in measures], dtype=np.float32)
        for name in measures[0]
    }


def ramps_for(measures, quantiles=QUANTILES):
    """A model without weights."""
    rows = []
    for name, values in measures.items():
        if np.isin(values, (0, 1)).all():
            knots = [0, 1]
        else:  # many measures are mostly at one value, which would get all knots
            distinct, counts = np.unique(values, return_counts=True)
            others = values[values != distinct[counts.argmax()]]
            knots = np.quantile(np.append(others, distinct[counts.argmax()]), quantiles).tolist()
            knots += [distinct[counts.argmax()]] if len(others) < 0.9 * len(values) else []
            knots = np.unique(np.round(knots, 2)).tolist()
        rows += [(name, low, high) for low, high in pairwise(knots)]
    names, lows, highs = zip(*rows, strict=True)
    return Additive(list(names), np.float32(lows), np.float32(highs), None)


def save(model, path, outputs):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["measure", "low", "high", *outputs])
        for name, low, high, weights in zip(*model, strict=True):
            writer.writerow([name, *(f"{value:z.2f}" for value in (low, high, *weights))])
