"""Erases the rules of a straightened table, and keeps the strokes that cross or touch them.

All is written for level rules. Upright ones are the level ones of the transposed picture.
"""

import cv2
import numpy as np

from digitknn.reading.tables.darkness import box

STRETCH = 12  # pixels along a rule, within which it moves aside by one pixel at most
SWERVE = 0.5  # of a rule's darkness: the cost of that move, so that it follows no digit
PULL = 0.3  # of a rule's darkness: the cost of lying at the very edge of the reach
COVERED = 0.25  # of a rule's darkness: where its blurred edge ends
FRINGE = 1  # pixels beside that edge, erased too, since a rule's width wavers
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
    erasable = cv2.dilate(walls.view(np.uint8), box(2 * reach, 1)).view(bool)
    erasable[:, : xs[0]], erasable[:, xs[-1] :] = erasable[:, xs[:1]], erasable[:, xs[-1:]]
    offsets = np.arange(-reach, reach + 1)
    bands = ink[(ys[:, None] + offsets).clip(0, height - 1)]
    for middle, wall, where in zip(ys[:, None] + _follow(bands), walls, erasable, strict=True):
        pixels = (middle + offsets[:, None]).clip(0, height - 1) * width + np.arange(width)
        band = erased.take(pixels)  # the rule runs along its middle row
        profile = np.median(band[:, np.flatnonzero(wall)[::5]], axis=1)  # looks past writing
        darkest = profile[reach // 2 : -reach // 2].max()
        if darkest < grain / 2:  # a side without a frame
            continue
        first, last = np.flatnonzero(profile >= COVERED * darkest)[[0, -1]]
        zone = slice(max(first - FRINGE, 1), min(last + FRINGE + 1, 2 * reach))
        strokes = _strokes_within(band, zone, profile, grain)
        erased.put(pixels[zone], np.where(where, strokes, band[zone]))
        is_rule = (band[zone] >= COVERED * darkest) & where
        is_rule &= (profile[zone] >= COVERED / 2 * darkest)[:, None]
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
    gains = np.minimum(gains / usual, 1.2) - PULL * np.linspace(-1, 1, offsets)[:, None] ** 2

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


def _strokes_within(band: np.ndarray, zone: slice, profile: np.ndarray, grain: float) -> np.ndarray:
    """What the rows that a rule lies in would hold without it."""
    thickness = zone.stop - zone.start
    outside = band.copy()
    outside[zone] = 0
    outside[outside < STROKE * grain] = 0
    # A stroke that crosses has ink on both sides: closings, upright and slanted, join the two.
    length = (thickness + 1) | 1
    diagonal = np.eye(length, dtype=np.uint8)
    lines = box(1, length), diagonal, diagonal[::-1].copy()
    joined = [cv2.morphologyEx(outside, cv2.MORPH_CLOSE, line, borderValue=0) for line in lines]
    crossing = np.minimum(np.max(joined, axis=0), band)
    # A stroke that touches, or runs along the rule, shows where it is darker than the rule alone.
    rule = cv2.dilate(profile[:, None], box(1, 3))
    near_a_stroke = cv2.dilate(outside, box(length, length + 2))
    touching = np.minimum(band, near_a_stroke) * (band > rule + STROKE * grain)
    return np.maximum(crossing, touching)[zone]
