"""Erases the rules of a straightened table, and keeps the strokes that cross or touch them.

All is written for level rules. Upright ones are the level ones of the transposed picture.
"""

import cv2
import numpy as np

from digitknn.reading.tables.darkness import box

STRETCH = 12  # pixels along a rule, within which it moves aside by one pixel at most
SWERVE = 0.5  # of a rule's darkness: the cost of that move, so that it follows no digit
PULL = 0.3  # of a rule's darkness: the cost of lying at the very edge of the reach
MOST_GAIN = 1.2  # of a rule's darkness: darker ink is writing, and attracts the path no more
ALWAYS = 0.2  # the quantile along a rule; a rule is dark even there, unlike a column of digits
COVERED = 0.25  # of a rule's darkness: where its blurred edge ends
FRINGE = 2  # pixels beside that edge, erased too, since a rule's width wavers
BLOT = 4  # pixels each way: a point; a sliver of a rule is thinner
STROKE = 2.5  # times the grain's darkness; what a rule leaves beside its fringe is paler


def erase_level_rules(
    ink: np.ndarray, ys: np.ndarray, xs: np.ndarray, places: np.ndarray, reach: int, grain: float
) -> tuple[np.ndarray, np.ndarray]:
    """The ink (uint8) without the rules near `ys`, and a mask of the pixels that they cover.

    `places` holds the cells' owners, with a border of -1. `xs` are the edges between them.
    """
    height, width = ink.shape
    erased, covered = ink.copy(), np.zeros_like(ink)
    # A merged cell has no rule in it. A wall is taken to run on past its corners.
    walls = (places[1:] != places[:-1]).repeat(np.diff(np.r_[0, xs, width]), axis=1)
    erasable = cv2.dilate(walls.view(np.uint8), box(reach, 1)).view(bool)
    erasable[:, : xs[0]], erasable[:, xs[-1] :] = erasable[:, xs[:1]], erasable[:, xs[-1:]]
    at_corner = np.abs(np.arange(width) - xs[:, None]).min(axis=0) <= reach
    offsets = np.arange(-reach, reach + 1)
    bands = ink[(ys[:, None] + offsets).clip(0, height - 1)]
    for middle, wall, where in zip(ys[:, None] + _follow(bands), walls, erasable, strict=True):
        pixels = (middle + offsets[:, None]).clip(0, height - 1) * width + np.arange(width)
        band = erased.take(pixels)  # the rule runs along its middle row
        sample = np.sort(band[:, np.flatnonzero(wall)[::5]], axis=1)
        # Quantiles along the rule look past the writing.
        profile, nearly_always = (sample[:, int(part * sample.shape[1])] for part in (0.5, ALWAYS))
        peak = reach // 2 + int(profile[reach // 2 : -reach // 2].argmax())
        edge = COVERED * profile[peak]
        if profile[peak] < grain / 2:  # a side without a frame
            continue
        zone = _zone(profile >= edge, nearly_always >= edge, peak)
        strokes = _strokes_within(band, zone, profile, grain, at_corner)
        erased.put(pixels[zone], np.where(where, strokes, band[zone]))
        is_rule = (band[zone] >= edge) & (profile[zone, None] >= edge / 2) & where
        covered.put(pixels[zone][is_rule], 1)
    return erased, covered


def _follow(bands: np.ndarray) -> np.ndarray:
    """(rules, offsets, x) -> each rule's offset at every x: the darkest smooth path (Viterbi)."""
    rules, offsets, width = bands.shape
    stretches = max(width // STRETCH, 1)
    means = cv2.resize(
        bands.reshape(-1, width), (stretches, rules * offsets), None, 0, 0, cv2.INTER_AREA
    )
    # The blur makes the middle of a thick rule its darkest part.
    gains = cv2.GaussianBlur(means.astype(np.float32), (1, 0), 0, sigmaY=max(1, offsets / 16))
    gains = gains.reshape(rules, offsets, stretches)
    usual = np.median(gains.max(axis=1), axis=1).clip(1)[:, None, None]
    gains = np.minimum(gains / usual, MOST_GAIN) - PULL * np.linspace(-1, 1, offsets)[:, None] ** 2

    moves = np.array([0, -1, 1])
    sources = (np.arange(offsets) + moves[:, None]).clip(0, offsets - 1)
    totals, best_moves = np.zeros((rules, offsets)), []
    for stretch in range(stretches):
        choices = totals[:, sources] - SWERVE * np.abs(moves)[:, None]
        best_moves.append(choices.argmax(axis=1))
        totals = choices.max(axis=1) + gains[..., stretch]
    path = [totals.argmax(axis=1)]
    for best in best_moves[:0:-1]:
        path.append(sources[best[np.arange(rules), path[-1]], path[-1]])
    smooth = cv2.resize(np.array(path[::-1], np.float32).T, (width, rules))
    return smooth.round().astype(int) - offsets // 2


def _zone(mostly_dark: np.ndarray, always_dark: np.ndarray, peak: int) -> slice:
    """The rows to erase: the dark ones around the peak, and the other line of a double rule.

    A column of digits beside the rule may be mostly dark too, but it has gaps.
    """
    runs = np.cumsum(~mostly_dark)  # the same number for dark rows that adjoin
    rows = np.flatnonzero(mostly_dark & np.isin(runs, [runs[peak], *runs[always_dark]]))
    return slice(max(rows[0] - FRINGE, 1), min(rows[-1] + FRINGE + 1, len(runs) - 1))


def _strokes_within(
    band: np.ndarray, zone: slice, profile: np.ndarray, grain: float, at_corner: np.ndarray
) -> np.ndarray:
    """What the rows that a rule lies in would hold without it."""
    rule = np.zeros((len(band), 1), np.uint8)
    rule[zone, 0] = profile[zone]
    # Ink shows where it is darker than the rule alone, even if that lay a pixel aside.
    least = cv2.dilate(rule, box(1, 3)).astype(np.int16) + round(STROKE * grain)
    showing = band * (band > least)
    # Such ink is writing if it goes on outside the zone, or is too thick to be the rule's edge.
    # Ink pools where two rules meet, so thickness proves nothing there.
    seeds = showing.copy()
    seeds[zone] = cv2.erode(showing, np.ones((BLOT, BLOT), np.uint8))[zone] * ~at_corner
    length = (zone.stop - zone.start + 1) | 1
    strokes = np.minimum(showing, cv2.dilate(seeds, box(length, length)))

    # Under the rule, a stroke goes on along any line that is all ink and ends on writing.
    length = max(3, length - 2 * (FRINGE - 1))
    diagonal = np.eye(length, dtype=np.uint8)
    restored = [strokes]
    for line in box(1, length), diagonal, diagonal[::-1].copy():
        between = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, line, borderValue=0)
        restored.append(np.minimum(between, cv2.morphologyEx(band, cv2.MORPH_OPEN, line)))
    return np.max(restored, axis=0)[zone]
