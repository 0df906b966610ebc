"""Plots for learning k-NN. Each draws on `ax`, or on new axes, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from digitknn.errors import InputError

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
MARKERS = "os^DvP*<>"
GRID = 250


def style(number: int) -> dict[str, Any]:
    """The colour and marker of the n-th class or curve."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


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


def digit_grid(
    images: Any, captions: Sequence[object] | None = None, columns: int = 10, ax: Axes | None = None
) -> Axes:
    """28×28 images, dark on light, each with a caption below it."""
    images = np.asarray(images).reshape(-1, 28, 28)
    columns = max(1, min(columns, len(images)))
    rows, cell = max(1, -(-len(images) // columns)), 30 if captions is None else 40
    ax = ax or _new_axes((0.75 * columns, 0.025 * cell * rows + 0.3))
    sheet = np.full((rows * cell, columns * 30), np.nan)
    for number, image in enumerate(images):
        top, left = number // columns * cell, number % columns * 30
        sheet[top : top + 28, left : left + 28] = image
        if captions is not None:
            ax.text(
                left + 13.5,
                top + 29,
                str(captions[number]),
                ha="center",
                va="top",
                size=8,
                parse_math=False,
            )
    peak = max(1, images.max(initial=0))
    ax.imshow(sheet, cmap="gray_r", vmin=-0.06 * peak, vmax=peak, interpolation="nearest")
    ax.set_axis_off()
    return ax


def confusion_matrix(counts: Any, ax: Axes | None = None) -> Axes:
    """`counts[true label, answer]`, shaded on a log scale so that rare mistakes show."""
    counts = np.asarray(counts)
    ax = ax or _new_axes((5.2, 5))
    shades = LogNorm(0.5, max(2, counts.max()))
    ax.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", norm=shades)
    for truth, answer in zip(*counts.nonzero(), strict=True):
        colour = "white" if shades(counts[truth, answer]) > 0.6 else "black"
        ax.text(
            answer, truth, counts[truth, answer], ha="center", va="center", color=colour, size=8
        )
    ticks = range(len(counts))
    ax.set(xticks=ticks, yticks=ticks, xlabel="answer", ylabel="true label")
    return ax


def error_against_k(curves: Mapping[str, Sequence[float]], ax: Axes | None = None) -> Axes:
    """Each named curve holds the error rates for k = 1, 2, ... Its lowest point is ringed."""
    ax = ax or _new_axes()
    for number, (name, rates) in enumerate(curves.items()):
        best = int(np.argmin(rates))
        label = f"{name} (lowest at k={best + 1})"
        ax.plot(range(1, len(rates) + 1), rates, label=label, markersize=4, **style(number))
        ax.scatter(best + 1, rates[best], s=120, facecolors="none", edgecolors="black")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="k", ylabel="error", ylim=(0, None))
    ax.legend()
    return ax


def timings(
    curves: Mapping[str, Mapping[int, float]], xlabel: str = "queries", ax: Axes | None = None
) -> Axes:
    """Each named curve maps a size to seconds. Both axes are logarithmic."""
    ax = ax or _new_axes()
    for number, (name, seconds) in enumerate(curves.items()):
        ax.loglog(list(seconds), list(seconds.values()), label=name, **style(number))
    ax.set(xlabel=xlabel, ylabel="seconds (lower is faster)")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax


def _new_axes(size: tuple[float, float] = (6.4, 4.6)) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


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
    ax = ax or _new_axes()
    for number, label in enumerate(np.unique(labels)):
        _scatter(ax, points[labels == label], s=22, label=str(label), **style(number))
    if hasattr(X, "columns"):
        ax.set(xlabel=X.columns[0], ylabel=X.columns[1])
    return ax
