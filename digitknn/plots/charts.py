"""Pictures of digits, and charts of results."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from digitknn._utils.constants import SIDE
from digitknn._utils.tensors import TensorLike
from digitknn.plots.look import new_axes, style


def digit_grid(
    images: TensorLike,
    captions: Sequence[object] | None = None,
    columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """28×28 images, dark on light, each with a caption below it."""
    images = np.asarray(images).reshape(-1, SIDE, SIDE)
    columns = max(1, min(columns, len(images)))
    rows, cell = max(1, -(-len(images) // columns)), 30 if captions is None else 40
    ax = ax or new_axes((0.75 * columns, 0.025 * cell * rows + 0.3))
    sheet = np.full((rows * cell, columns * 30), np.nan)
    for number, image in enumerate(images):
        top, left = number // columns * cell, number % columns * 30
        sheet[top : top + SIDE, left : left + SIDE] = image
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


def confusion_matrix(counts: ArrayLike, ax: Axes | None = None) -> Axes:
    """`counts[true label, answer]`, shaded on a log scale so that rare mistakes show."""
    counts = np.asarray(counts)
    ax = ax or new_axes((5.2, 5))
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
    ax = ax or new_axes()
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
    ax = ax or new_axes()
    for number, (name, seconds) in enumerate(curves.items()):
        ax.loglog(list(seconds), list(seconds.values()), label=name, **style(number))
    ax.set(xlabel=xlabel, ylabel="seconds (lower is faster)")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
