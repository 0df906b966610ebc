"""k-NN on two columns, where all of it can be seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from digitknn.errors import InputError
from digitknn.plots.look import new_axes, style

GRID = 250


def decision_regions(
    model: Any, X: Any, y: Any, X_test: Any = None, y_test: Any = None, ax: Axes | None = None
) -> Axes:
    """Where a classifier fitted on two columns gives each answer, with its training rows.

    Held-out rows, if given, are ringed where the model is right and crossed where it is wrong.
    """
    ax = _scatter_classes(X, y, ax)
    points = np.concatenate([_plane(rows) for rows in (X, X_test) if rows is not None])
    margin = 0.05 * np.ptp(points, axis=0) + 1e-9
    xs, ys = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    classes = np.unique(y)
    regions = classes.searchsorted(model.predict(_like(X, grid))).reshape(GRID, GRID)
    colours = ListedColormap([style(number)["color"] for number in range(len(classes))])
    ax.imshow(
        regions,
        cmap=colours,
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.22,
        origin="lower",
        extent=(xs[0], xs[-1], ys[0], ys[-1]),
        aspect="auto",
        interpolation="nearest",
    )
    if X_test is not None:
        held_out, truths = _plane(X_test), np.asarray(y_test)
        for number, label in enumerate(classes):
            _scatter(ax, held_out[truths == label], s=22, **style(number))
        right = model.predict(X_test) == truths
        rings = {"s": 110, "facecolors": "none", "edgecolors": "black"}
        _scatter(ax, held_out[right], label=f"held out, right ({right.sum()})", **rings)
        crosses = {"s": 90, "color": "black", "marker": "x"}
        _scatter(ax, held_out[~right], label=f"held out, wrong ({(~right).sum()})", **crosses)
    ax.legend(fontsize="small")
    return ax


def query_neighbors(
    model: Any, X: Any, y: Any, query: Sequence[float], ax: Axes | None = None
) -> Axes:
    """One query, with lines to its neighbours and the circle that holds them.

    `model` is a k-NN classifier fitted on X and y. For p=1 the circle is a diamond, and it looks
    round only where both axes have the same scale.
    """
    ax = _scatter_classes(X, y, ax)
    centre = np.array([query], float)
    distances, indices = model.kneighbors(_like(X, centre))
    for neighbor in _plane(X)[indices[0]]:
        ax.plot(*np.stack([centre[0], neighbor]).T, color="black", linewidth=0.8)
    angles = np.linspace(0, 2 * np.pi, 361)
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    ring *= distances[0, -1] / np.linalg.norm(ring, model.p, axis=1, keepdims=True)
    ax.plot(*(centre + ring).T, "--", color="black", linewidth=0.8, scalex=False, scaley=False)
    answer = model.predict(_like(X, centre))[0]
    _scatter(ax, centre, s=160, marker="*", color="black", label=f"query: {answer}", zorder=3)
    ax.legend(fontsize="small")
    return ax


def _plane(X: Any) -> np.ndarray:
    points = np.asarray(X, float)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"this plot needs rows of two columns, not shape {points.shape}")
    return points


def _like(X: Any, points: np.ndarray) -> Any:
    """A model that was fitted on a data frame wants its column names again."""
    return type(X)(dict(zip(X.columns, points.T, strict=True))) if hasattr(X, "columns") else points


def _scatter(ax: Axes, points: np.ndarray, **look: Any) -> None:
    ax.scatter(points[:, 0], points[:, 1], **look)


def _scatter_classes(X: Any, y: Any, ax: Axes | None) -> Axes:
    points, labels = _plane(X), np.asarray(y)
    ax = ax or new_axes()
    for number, label in enumerate(np.unique(labels)):
        _scatter(ax, points[labels == label], s=22, label=str(label), **style(number))
    if hasattr(X, "columns"):
        ax.set(xlabel=X.columns[0], ylabel=X.columns[1])
    return ax
