"""Colour values -> one channel of dark ink on light paper, whatever their colours were."""

import numpy as np
from PIL import Image
from scipy import ndimage

from digitknn.preprocessing.filters import edge_energy, local_median, median, resized, thumbnail
from digitknn.preprocessing.ink import TINY

SHEET_THUMBNAIL = 72


def dark_on_light(values: np.ndarray) -> np.ndarray:
    """uint8 (height, width, 1 or 3) -> float32 (height, width)."""
    grey = values[..., 0].astype(np.float32) if values.shape[2] == 1 else _best_mix(values)
    grey = _only_the_sheet(_without_margins(grey))
    return grey if _ink_is_dark(grey) else 255 - grey


def has_flat_paper(grey: np.ndarray) -> bool:
    """As a drawing has: most of it is exactly its lightest value."""
    return bool(np.count_nonzero(grey == grey.max()) > 0.5 * grey.size)


def _without_margins(grey: np.ndarray) -> np.ndarray:
    """Paint paper over a scanner's black margin: a dark band along all of a side."""
    if min(grey.shape) <= TINY:
        return grey
    darkest, lightest = grey.min(), grey.max()
    for view in (grey, grey[:, ::-1], grey.T, grey.T[:, ::-1]):  # each side in turn is the left
        rows = np.arange(0, len(view), len(view) // 100 + 1)
        threshold = darkest + 0.4 * (lightest - darkest)
        if darkest > 0.4 * lightest or (view[rows, 0] < threshold).mean() < 0.5:
            continue
        is_dark = view[rows] < threshold
        depths = np.where(is_dark.all(axis=1), view.shape[1], is_dark.argmin(axis=1))
        inner = (depths > 0) & (depths < view.shape[1])  # the others may lie in another margin
        if inner.mean() < 0.5:
            continue
        edge = np.polyfit(rows[inner], depths[inner], 1)
        expected, give = np.polyval(edge, rows).clip(0), 3 + 0.02 * len(view)
        start = int(expected.max() + give)
        is_straight = (np.abs(depths - expected) <= give)[depths < view.shape[1]].mean() > 0.95
        is_pen = depths.max() < 0.06 * view.shape[1] and has_flat_paper(grey)
        rest = is_dark[inner, start:]
        if (
            is_straight
            and not is_pen
            and rest.shape[1] > 0.2 * view.shape[1]
            and rest.mean() < 0.35
        ):
            # The paper is darker beside the margin, so the paint comes from further in.
            is_margin = np.arange(start) < np.polyval(edge, np.arange(len(view)))[:, None] + 2
            beside = view[:, start : start + view.shape[1] // 8 + 1]
            paper = local_median(np.sort(beside, axis=1)[::4, [beside.shape[1] // 2]], 9)
            view[:, :start] = np.where(
                is_margin, paper.repeat(4, axis=0)[: len(view)], view[:, :start]
            )
    return grey


def _best_mix(colours: np.ndarray) -> np.ndarray:
    """The mix of red, green and blue in which the sharpest changes are largest."""
    step = max(1, max(colours.shape) // 128)
    sample = colours[::step, ::step].transpose(2, 0, 1).astype(np.float32, order="C")
    changes = (sample[:, :, 2:] - sample[:, :, :-2]).reshape(3, -1)
    strong = changes * np.square(changes).sum(axis=0)
    mix = np.linalg.eigh(np.einsum("ip,jp->ij", strong, changes) + 1)[1][:, -1]
    mix = mix / np.abs(mix).sum() * (1 if mix.sum() > 0 else -1)
    grey = np.full(colours.shape[:2], -255 * mix[mix < 0].sum(), np.float32)
    for channel, share in enumerate(mix):
        grey += colours[..., channel] * share
    return grey


def _only_the_sheet(grey: np.ndarray) -> np.ndarray:
    """If there is a sheet on a desk or a board on a wall, continue it over its surroundings."""
    small = thumbnail(grey, SHEET_THUMBNAIL)
    if min(small.shape) < 40:
        return grey
    border = _border_level(small)
    dark, light = np.sort(small, axis=None)[[small.size // 10, -small.size // 10]]
    is_light = light - border > border - dark
    if light - dark < 50:
        return grey
    labels = ndimage.label((small > (dark + light) / 2) == is_light)[0]
    largest = labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1
    if not _is_rectangle(largest):
        return grey
    sheet = ndimage.binary_fill_holes(largest)
    touched = sum(side.any() for side in (sheet[0], sheet[-1], sheet[:, 0], sheet[:, -1]))
    # A shadow comes in from the border, and the lit part beside it touches three borders.
    if touched > 2 * is_light or largest.sum() < 0.8 * sheet.sum():
        return grey
    inside = ndimage.minimum_filter(sheet, 3, mode="nearest")
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    blank = local_median(small[tuple(nearest)][::4, ::4], 5)
    keep = resized(inside.astype(np.uint8), grey.shape, Image.Resampling.NEAREST)
    # Beside perfectly smooth surroundings, the sheet's own grain would stand out as ink.
    grain = np.median(np.abs(np.diff(grey[::8], axis=1))[keep[::8, 1:] > 0])
    noise = grain * np.random.default_rng(0).standard_normal(grey.shape, np.float32)
    return np.where(keep, grey, resized(blank, grey.shape, Image.Resampling.BILINEAR) + noise)


def _border_level(grey: np.ndarray) -> float:
    return median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))


def _is_rectangle(mask: np.ndarray) -> bool:
    """Judged by its outline, so that writing on it makes no difference."""
    rows = np.flatnonzero(mask.any(axis=1))
    if len(rows) == 0:
        return False
    lefts, rights = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    area = (rights - lefts + 1).sum()
    rows, columns = np.tile(rows, 2), np.concatenate([lefts, rights])
    turned = (columns + 1j * rows) * np.exp(1j * np.radians(np.arange(0, 90, 2)))[:, None]
    sides = np.stack([np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)], axis=1) + 1
    short, long = np.sort(sides[sides.prod(axis=1).argmin()])
    is_bar = short < 0.45 * long and short < 0.4 * min(mask.shape)  # a bold 1
    return bool(area > 0.86 * short * long and mask.sum() > 0.8 * area and not is_bar)


def _ink_is_dark(grey: np.ndarray) -> bool:
    """Edges lie between ink and paper: they are darker than the paper if the ink is.

    The paper is a median, at three scales. A narrow one suits thin strokes under uneven light,
    and sees nothing of thick strokes, which a wide one does.
    """
    if min(grey.shape) < 2:
        return True
    fine = thumbnail(grey, 160)
    darkest, typical, lightest = fine.min(), median(fine), fine.max()
    if typical == _border_level(fine) and typical in (darkest, lightest):  # a clean drawing
        return bool(typical == lightest)
    energy = edge_energy(fine)
    levels = (fine[1:, 1:] + fine[:-1, :-1] + fine[:-1, 1:] + fine[1:, :-1]) / 4
    darker, small = 0.0, fine
    for side, window in ((32, 5), (16, 7), (12, 15)):
        shrink = max(1, fine.size**0.5 / side)
        small = resized(
            small, [max(1, round(n / shrink)) for n in fine.shape], Image.Resampling.BOX
        )
        paper = local_median(small, window)
        rows, columns = (
            np.arange(n) * m // n for n, m in zip(levels.shape, paper.shape, strict=True)
        )
        darker += float((energy * (paper[:, columns][rows] - levels)).sum())
    return darker >= 0
