"""One figure that shows why a picture was read as it was."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from digitknn import plots
from digitknn.errors import InputError
from digitknn.plots.charts import grid_size
from digitknn.preprocessing import Box, Page
from digitknn.reading.readings import Reading
from digitknn.recognition.accounts import Voter
from digitknn.recognition.predictions import Prediction, format_distance

# In inches.
WIDTH, MARGIN, STAGES, LINE, VOTER = 13, 0.25, 2.8, 0.2, 0.57
VOTERS_PER_ROW = 20
CHARACTERS_PER_LINE = 160
MAX_VOTERS = 4000  # a taller picture cannot be saved


def explain(reading: Reading) -> Figure:
    """The picture, its ink and its numbers; then the whole account of each digit's vote."""
    n_voters = sum(max(len(digit.neighbors), VOTERS_PER_ROW) for digit in reading.digits)
    if n_voters > MAX_VOTERS:
        raise InputError(f"one figure holds up to {MAX_VOTERS:,} voters: use --report, or a crop")
    text = textwrap.shorten(" | ".join(reading.text.splitlines()), 90, placeholder=" …")
    heading = [f"Read as {text} by the {reading.method} method."]
    heading += [f"Unsure: {reading.reason}."] if reading.unsure else []
    sheet = _Sheet()
    sheet.write(heading)
    if reading.page is not None:
        _draw_stages(sheet, reading.page, reading)
    for number, digit in enumerate(reading.digits, 1):
        _draw_vote(sheet, digit, f"Digit {number}: " if len(reading.digits) > 1 else "")
    return sheet.finish()


class _Sheet:
    """A figure that grows downwards. Matplotlib's own layout takes minutes for many digits."""

    def __init__(self) -> None:
        self.figure, self.height = Figure(), MARGIN
        self.boxes: list[tuple[Axes, float, float, float, float]] = []

    def axes(self, left: float, width: float, height: float) -> Axes:
        ax = self.figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
        self.boxes.append((ax, left, self.height + height, width, height))
        return ax

    def write(self, paragraphs: list[str]) -> None:
        """The first is bold."""
        lines = [textwrap.wrap(each, CHARACTERS_PER_LINE) for each in paragraphs]
        count = sum(map(len, lines))
        ax = self.axes(MARGIN, WIDTH - 2 * MARGIN, count * LINE)
        ax.set(ylim=(count, 0), frame_on=False)
        for n, line in enumerate(line for paragraph in lines for line in paragraph):
            ax.text(0, n, line, va="top", size=9, weight="bold" if n < len(lines[0]) else None)
        self.height += count * LINE

    def finish(self) -> Figure:
        self.figure.set_size_inches(WIDTH, self.height)
        for ax, left, bottom, width, height in self.boxes:
            ax.set_position(
                (left / WIDTH, 1 - bottom / self.height, width / WIDTH, height / self.height)
            )
        return self.figure


def _draw_stages(sheet: _Sheet, page: Page, reading: Reading) -> None:
    sheet.height += 2 * LINE
    third = (WIDTH - MARGIN) / 3
    picture, ink, found = (sheet.axes(MARGIN + n * third, third - MARGIN, STAGES) for n in range(3))
    sheet.height += STAGES + MARGIN
    left, top, right, bottom = page.region
    extent = (left, right, bottom, top)
    picture.imshow(page.picture, cmap="gray", vmin=0, vmax=255, extent=extent)
    # A table's ink is straightened, so the boxes fit only the picture.
    ink.imshow(page.ink, cmap="gray", vmin=0, vmax=1, extent=None if reading.grid else extent)
    found.imshow(page.picture, cmap="gray", vmin=0, vmax=255, extent=extent, alpha=0.5)
    picture.set_title("1. The picture")
    ink.set_title("2. Ink, without paper and rules")
    found.set_title("3. Numbers")

    def outline(box: Box, text: str, is_unsure: bool) -> None:
        x, y, x_end, y_end = box
        colour = plots.COLOURS[5 if is_unsure else 0]
        found.add_patch(Rectangle((x, y), x_end - x, y_end - y, fill=False, color=colour))
        found.text(x, y, f"{text}?" if is_unsure else text, color=colour, va="bottom")

    for number in reading.numbers:
        outline(number.box or page.region, number.text, number.unsure)
    for box in reading.unread:
        outline(box, "", is_unsure=True)


def _draw_vote(sheet: _Sheet, digit: Prediction, name: str) -> None:
    account = digit.account
    tally = ", ".join(
        f"{each.label}: {each.percent}% (weight {account.format_weight(each.weight)})"
        for each in account.tally
    )
    legend = f"Left, what was searched; then the voters, with {account.legend}."
    sheet.write(
        [name + account.verdict, f"Tally: {tally}. {legend}", account.weighing, *account.notes]
    )
    captions = [_caption(digit, voter) for voter in digit.neighbors]
    plots.digit_grid(digit.image, ax=sheet.axes(MARGIN, 1.4 * VOTER, 1.4 * VOTER))
    width, height = (VOTER * cells for cells in grid_size(len(captions), captions, VOTERS_PER_ROW))
    ax = sheet.axes(MARGIN + 1.8 * VOTER, width, height)
    plots.digit_grid(digit.neighbor_images, captions, VOTERS_PER_ROW, ax)
    sheet.height += height + MARGIN


def _caption(digit: Prediction, voter: Voter) -> str:
    account, distance = digit.account, format_distance(voter.distance)
    lines = [f"{voter.label} ×{account.format_weight(voter.weight)}"]
    lines += [format_distance(voter.score), f"({distance})"] if account.has_scores else [distance]
    return "\n".join(lines if voter.origin == "train" else [*lines, voter.origin])
