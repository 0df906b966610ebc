"""k-NN on two columns, where all of it can be seen."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from digitknn._utils.constants import Metric
from digitknn.errors import InputError
from digitknn.plots.look import new_axes, style
from digitknn.plots.values import without_tensors
from digitknn.search.metrics import power_of

GRID = 250


class Classifier(Protocol):
    def predict(self, X: ArrayLike, /) -> np.ndarray: ...


class NeighborClassifier(Classifier, Protocol):
    p: float
    metric: Metric

    def predict_proba(self, X: ArrayLike, /) -> np.ndarray: ...
    def kneighbors(self, X: ArrayLike, /) -> Iterable[np.ndarray]: ...


def decision_regions(
    model: Classifier,
    X: ArrayLike,
    y: ArrayLike,
    X_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where a classifier fitted on two columns gives each answer, with its training rows.

    Held-out rows, if given, are ringed where the model is right and crossed where it is wrong.
    """
    X, y, X_test, y_test = without_tensors([X, y, X_test, y_test])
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
    model: NeighborClassifier,
    X: ArrayLike,
    y: ArrayLike,
    query: Sequence[float],
    ax: Axes | None = None,
) -> Axes:
    """One query, with its neighbours ringed, the circle that holds them, and their vote.

    `model` is a k-NN classifier fitted on X and y. For p=1 the circle is a diamond, and it looks
    round only where both axes have the same scale.
    """
    X, y, query = without_tensors([X, y, query])
    ax = _scatter_classes(X, y, ax)
    centre = np.array([query], float)
    distances, indices = model.kneighbors(_like(X, centre))
    low, high = ax.dataLim.get_points()
    is_outside = (centre < low - 0.05 * (high - low)) | (centre > high + 0.05 * (high - low))
    if is_outside.any():
        ax.update_datalim(centre)
    ax.autoscale_view()
    ax.set_autoscale_on(False)  # among the rows, the axes must not move with the query
    neighbors = _plane(X)[indices[0]]
    for neighbor in neighbors:
        ax.plot(*np.stack([centre[0], neighbor]).T, color="grey", linewidth=0.6, zorder=0)
    _scatter(ax, neighbors, s=70, facecolors="none", edgecolors="black", linewidths=0.7)
    if model.metric != "cosine":
        angles = np.linspace(0, 2 * np.pi, 361)
        ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        ring *= distances[0, -1] / np.linalg.norm(
            ring, power_of(model.metric, model.p), axis=1, keepdims=True
        )
        ax.plot(*(centre + ring).T, "--", color="black", linewidth=0.8)
    labels, shares = np.asarray(y)[indices[0]], model.predict_proba(_like(X, centre))[0]
    tally = [
        f"{label}: {np.sum(labels == label)} of {len(labels)} ({share:.0%})"
        for label, share in zip(np.unique(y), shares, strict=True)
    ]
    answer = model.predict(_like(X, centre))[0]
    tie = ", by the tie rule" if np.sum(shares == shares.max()) > 1 else ""
    _scatter(ax, centre, s=90, marker="+", color="black", linewidths=1, label="query")
    handles = ax.get_legend_handles_labels()[0][-len(tally) - 1 :]
    ax.legend(handles, [*tally, f"query: {answer}{tie}"], fontsize="small", loc="upper right")
    return ax


def _plane(X: ArrayLike) -> np.ndarray:
    points = np.asarray(X, float)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"this plot needs rows of two columns, not shape {points.shape}")
    return points


def _like(X: Any, points: np.ndarray) -> Any:
    """A model that was fitted on a data frame wants its column names again."""
    return type(X)(dict(zip(X.columns, points.T, strict=True))) if hasattr(X, "columns") else points


def _scatter(ax: Axes, points: np.ndarray, **look: Any) -> None:
    ax.scatter(points[:, 0], points[:, 1], **look)


def _scatter_classes(X: ArrayLike, y: ArrayLike, ax: Axes | None) -> Axes:
    points, labels = _plane(X), np.asarray(y)
    ax = ax or new_axes()
    for number, label in enumerate(np.unique(labels)):
        _scatter(ax, points[labels == label], s=22, label=str(label), **style(number))
    if hasattr(X, "columns"):
        ax.set(xlabel=X.columns[0], ylabel=X.columns[1])
    return ax
