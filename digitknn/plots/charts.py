"""Pictures of digits, and charts of results."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from digitknn._utils.constants import SIDE
from digitknn._utils.tensors import TensorLike
from digitknn.plots.look import new_axes, style
from digitknn.plots.values import without_tensors

CELL, CAPTION_LINE = 30, 8  # in an image's pixels


def digit_grid(
    images: TensorLike,
    captions: Sequence[object] | None = None,
    columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """28×28 images, dark on light, each with a caption below it."""
    images = np.asarray(without_tensors(images)).reshape(-1, SIDE, SIDE)
    captions = without_tensors(captions)
    columns, height = grid_size(len(images), captions, columns)
    ax = ax or new_axes((0.75 * columns, 0.75 * height + 0.3))
    sheet, step = np.full((round(height * CELL), columns * CELL), np.nan), _row_height(captions)
    for number, image in enumerate(images):
        top, left = number // columns * step, number % columns * CELL
        sheet[top : top + SIDE, left : left + SIDE] = image
        if captions is not None:
            x, y, caption = left + SIDE / 2, top + SIDE + 1, str(captions[number])
            ax.text(x, y, caption, ha="center", va="top", size=7.5, parse_math=False)
    peak = max(1, images.max(initial=0))
    ax.imshow(sheet, cmap="gray_r", vmin=-0.06 * peak, vmax=peak, interpolation="none")
    ax.set_axis_off()
    return ax


def grid_size(count: int, captions: Sequence[object] | None, columns: int) -> tuple[int, float]:
    """The width and height of `digit_grid`, in widths of a cell."""
    columns = max(1, min(columns, count))
    return columns, max(1, math.ceil(count / columns)) * _row_height(captions) / CELL


def _row_height(captions: Sequence[object] | None) -> int:
    lines = [] if captions is None else [str(caption).count("\n") + 1 for caption in captions]
    return CELL + CAPTION_LINE * max(lines, default=0)


def confusion_matrix(counts: ArrayLike, ax: Axes | None = None) -> Axes:
    """`counts[true label, answer]`, on a log scale so that rare mistakes show.

    Labels that never occur are left out.
    """
    counts = np.asarray(without_tensors(counts))
    labels = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    counts = counts[labels][:, labels]
    ax = ax or new_axes((5.2, 5))
    shades = LogNorm(0.5, counts.max(initial=2))
    ax.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", norm=shades)
    for truth, answer in zip(*counts.nonzero(), strict=True):
        count = counts[truth, answer]
        colour = "white" if shades(count) > 0.6 else "black"
        ax.text(answer, truth, count, ha="center", va="center", color=colour, size=8)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(range(len(labels)), labels=list(map(str, labels)))
    ax.set(xlabel="answer", ylabel="true label")
    return ax


def error_against_k(curves: Mapping[str, Sequence[float]], ax: Axes | None = None) -> Axes:
    """Each named curve holds the error rates for k = 1, 2, ... Its lowest point is ringed."""
    ax = ax or new_axes()
    for number, (name, rates) in enumerate(without_tensors(curves).items()):
        best = int(np.argmin(rates))
        label = f"{name} (lowest at k={best + 1})"
        ax.plot(range(1, len(rates) + 1), rates, label=label, markersize=4, **style(number))
        ax.scatter(best + 1, rates[best], s=120, facecolors="none", edgecolors="black")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="k", ylabel="error", ylim=(0, None))
    ax.legend()
    return ax


def error_against_size(curves: Mapping[str, Mapping[int, float]], ax: Axes | None = None) -> Axes:
    """Learning curves: each maps a number of references to the error rate."""
    ax = ax or new_axes()
    for number, (name, rates) in enumerate(without_tensors(curves).items()):
        sizes = sorted(rates)
        ax.semilogx(sizes, [rates[size] for size in sizes], label=name, **style(number))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="training images", ylabel="error", ylim=(0, None))
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def timings(
    curves: Mapping[str, Mapping[int, float]], xlabel: str = "queries", ax: Axes | None = None
) -> Axes:
    """Each named curve maps a size to seconds. Both axes are logarithmic."""
    ax = ax or new_axes()
    for number, (name, seconds) in enumerate(without_tensors(curves).items()):
        ax.loglog(list(seconds), list(seconds.values()), label=name, **style(number))
    ax.set(xlabel=xlabel, ylabel="seconds (lower is faster)")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
