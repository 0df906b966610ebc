"""One figure that shows why a picture was read as it was."""

from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle

from digitknn import plots
from digitknn.preprocessing import Page
from digitknn.recognition.predictions import Prediction
from digitknn.recognition.readings import Reading

MAX_DIGITS = 12
MAX_NEIGHBORS = 40


def explain(reading: Reading) -> Figure:
    """The picture, its ink and its digits; then each digit's 28×28 image and neighbours."""
    digits = reading.digits[:MAX_DIGITS]
    neighbor_rows = -(-min(MAX_NEIGHBORS, len(digits[0].neighbors)) // 10)
    heights = [3.2] * (reading.page is not None) + [0.5 + 1.2 * neighbor_rows] * len(digits)
    figure = Figure((12, sum(heights) + 0.4), layout="constrained")
    shown = (
        f"; the first {MAX_DIGITS} digits are shown" if len(digits) < len(reading.digits) else ""
    )
    figure.suptitle(
        f"Read as {' / '.join(reading.text.split())[:60]} by the {reading.method} method{shown}"
    )
    panels = list(figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    if reading.page is not None:
        _draw_stages(panels.pop(0), reading.page, reading.digits)
    for panel, digit in zip(panels, digits, strict=True):
        _draw_vote(panel, digit)
    return figure


def _draw_stages(panel: SubFigure, page: Page, digits: list[Prediction]) -> None:
    left, top, right, bottom = page.region
    extent = (left, right, bottom, top)
    picture, ink, found = axes = panel.subplots(1, 3)
    picture.imshow(page.picture, cmap="gray", vmin=0, vmax=255, extent=extent)
    ink.imshow(page.ink, cmap="gray", vmin=0, vmax=1, extent=extent)
    found.imshow(page.ink, cmap="gray_r", vmin=0.3, vmax=1.5, extent=extent)
    for digit in digits:
        assert digit.box is not None
        x, y, x_end, y_end = digit.box
        colour = plots.COLOURS[5 if digit.unsure else 0]
        found.add_patch(Rectangle((x, y), x_end - x, y_end - y, fill=False, color=colour))
        found.text(x, y, f"{digit.digit}{'?' * digit.unsure}", color=colour, va="bottom")
    for ax, title in zip(
        axes, ("1. The picture", "2. Ink, without the paper", "3. Digits"), strict=True
    ):
        ax.set(title=title, xticks=[], yticks=[])


def _draw_vote(panel: SubFigure, digit: Prediction) -> None:
    searched, nearest = panel.subplots(1, 2, width_ratios=(1, 4.5))
    plots.digit_grid(digit.image, ax=searched).set_title("Scaled and centred")
    neighbors = digit.neighbors[:MAX_NEIGHBORS]
    captions = [
        f"{n.label}{'' if n.origin == 'train' else ' ' + n.origin} ×{n.weight:.2f}\n{n.distance:,}"
        for n in neighbors
    ]
    plots.digit_grid(digit.neighbor_images[:MAX_NEIGHBORS], captions, ax=nearest)
    doubt = ", unsure" if digit.unsure else ""
    nearest.set_title(
        f"{digit.digit}, with {digit.share:.0%} of the vote{doubt}. "
        "Neighbours: label × weight, squared distance"
    )
