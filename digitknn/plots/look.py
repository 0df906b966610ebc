"""What all plots share: colours, markers and sizes."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
MARKERS = "os^DvP*<>"


def style(number: int) -> dict[str, Any]:
    """The colour and marker of the n-th class or curve."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def new_axes(size: tuple[float, float] = (6.4, 4.6)) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()
