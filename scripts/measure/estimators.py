"""`fit` plus `predict`, warm, beside scikit-learn's default."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier

from digitknn import KNNClassifier
from digitknn.datasets.penguins import load_penguins
from scripts.measure.common import TEST, TRAIN, row, seconds


def cases():
    rng = np.random.default_rng(0)
    digits = [(split.images.flatten(1) / 255).numpy() for split in (TRAIN, TEST)]
    yield "MNIST as floats in 0..1", digits[0], TRAIN.labels.numpy(), digits[1], 2
    reals, labels = rng.normal(size=(110_000, 128)), rng.integers(0, 10, 100_000)
    yield "100,000 × 128 normal values", reals[:100_000], labels, reals[100_000:], 2
    yield "10,000 × 128 normal values, p=1", reals[:10_000], labels[:10_000], reals[100_000:], 1
    yield "2,000 × 128 normal values, p=3", reals[:2000], labels[:2000], reals[-1000:], 3
    penguins, (wine, growers) = load_penguins(), load_wine(return_X_y=True)
    planes = (
        (
            "Penguins",
            penguins[["body_mass_g", "bill_depth_mm"]].to_numpy(),
            penguins.species.to_numpy(),
        ),
        ("Wine", wine[:, :2], growers),
    )
    for name, X, y in planes:
        grid = np.stack(np.meshgrid(*np.linspace(X.min(0), X.max(0), 100).T), -1).reshape(-1, 2)
        yield f"{name}, a 100×100 grid", X, y, grid, 2
    kept = np.arange(len(wine)) % 10 > 0
    yield "Wine, its 10% hold-out", wine[kept], growers[kept], wine[~kept], 2
    yield (
        "100,000 × 3 normal values",
        reals[:100_000, :3].copy(),
        labels,
        reals[100_000:, :3].copy(),
        2,
    )


def measure():
    for name, X, y, queries, p in cases():
        models = KNNClassifier(p=p, device="cpu"), KNeighborsClassifier(p=p)
        models[0].fit(X, y).predict(queries)
        ours, theirs = (
            seconds(lambda m=m, X=X, y=y, q=queries: m.fit(X, y).predict(q)) for m in models
        )
        row(name, ours, "scikit-learn", theirs)
