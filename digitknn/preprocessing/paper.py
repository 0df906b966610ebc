"""Colour values -> one channel of dark ink on light paper, whatever their colours were."""

import numpy as np
from PIL import Image
from scipy import ndimage

SHEET_THUMBNAIL = 96


def dark_on_light(values: np.ndarray) -> np.ndarray:
    grey = _only_the_sheet(values[..., 0] if values.shape[2] == 1 else _best_mix(values))
    return grey if _ink_is_dark(grey) else 255 - grey


def resized(values: np.ndarray, shape: tuple[int, ...], how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((shape[1], shape[0]), how))


def thumbnail(values: np.ndarray, side: int) -> np.ndarray:
    """Averaged down to about side × side pixels in all."""
    shrink = max(1, values.size**0.5 / side)
    return resized(
        values, tuple(max(1, round(n / shrink)) for n in values.shape), Image.Resampling.BOX
    )


def edge_energy(grey: np.ndarray) -> np.ndarray:
    """The squared gradient, at the corners between pixels."""
    falling, rising = grey[1:, 1:] - grey[:-1, :-1], grey[:-1, 1:] - grey[1:, :-1]
    energy: np.ndarray = falling * falling + rising * rising
    return energy


def _best_mix(colours: np.ndarray) -> np.ndarray:
    """The mix of red, green and blue in which the sharpest changes are largest."""
    step = max(1, max(colours.shape) // 160)
    sample = colours[::step, ::step]
    changes = (sample[:, 2:] - sample[:, :-2]).reshape(-1, 3)
    strong = changes * np.einsum("ij,ij->i", changes, changes)[:, None]
    mix = np.linalg.eigh(np.einsum("ij,ik->jk", strong, changes) + 1)[1][:, -1]
    mix = mix / np.abs(mix).sum() * (1 if mix.sum() > 0 else -1)
    grey: np.ndarray = (
        colours[..., 0] * mix[0] + colours[..., 1] * mix[1] + colours[..., 2] * mix[2]
    )
    return grey - 255 * mix[mix < 0].sum()


def _only_the_sheet(grey: np.ndarray) -> np.ndarray:
    """If there is a sheet on a desk or a board on a wall, continue it over its surroundings."""
    small = thumbnail(grey, SHEET_THUMBNAIL)
    if min(small.shape) < 40:
        return grey
    border = np.median(np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]]))
    dark, light = np.quantile(small, [0.1, 0.9])
    is_light = light - border > border - dark
    if light - dark < 50:
        return grey
    labels = ndimage.label((small > (dark + light) / 2) == is_light)[0]
    largest = labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1
    sheet = ndimage.binary_fill_holes(largest)
    touched = sum(side.any() for side in (sheet[0], sheet[-1], sheet[:, 0], sheet[:, -1]))
    # A shadow comes in from the border, and the lit part beside it touches three borders.
    if touched > 2 * is_light or largest.sum() < 0.7 * sheet.sum() or not _is_rectangle(sheet):
        return grey
    inside = ndimage.minimum_filter(sheet, 3, mode="nearest")
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    blank = ndimage.median_filter(small[tuple(nearest)][::4, ::4], 5)
    keep = resized(inside.astype(np.uint8), grey.shape, Image.Resampling.NEAREST)
    # Beside perfectly smooth surroundings, the sheet's own grain would stand out as ink.
    grain = np.median(np.abs(np.diff(grey[::8], axis=1))[keep[::8, 1:] > 0])
    noise = grain * np.random.default_rng(0).standard_normal(grey.shape, np.float32)
    return np.where(keep, grey, resized(blank, grey.shape, Image.Resampling.BILINEAR) + noise)


def _is_rectangle(mask: np.ndarray) -> bool:
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    if len(rows) == 0:
        return False
    turned = (columns + 1j * rows) * np.exp(1j * np.radians(np.arange(0, 90, 2)))[:, None]
    sides = np.stack([np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)], axis=1) + 1
    short, long = np.sort(sides[sides.prod(axis=1).argmin()])
    is_bar = short < 0.45 * long and short < 0.4 * min(mask.shape)  # a bold 1
    return bool(mask.sum() > 0.86 * short * long and not is_bar)


def _ink_is_dark(grey: np.ndarray) -> bool:
    """Edges lie between ink and paper: they are darker than the paper if the ink is.

    The paper is a median, at three scales. A narrow one suits thin strokes under uneven light,
    and sees nothing of thick strokes, which a wide one does.
    """
    if min(grey.shape) < 2:
        return True
    fine = thumbnail(grey, 256)
    energy = edge_energy(fine)
    levels = (fine[1:, 1:] + fine[:-1, :-1] + fine[:-1, 1:] + fine[1:, :-1]) / 4
    darker = 0.0
    for side, window in ((32, 5), (16, 7), (12, 15)):
        small = thumbnail(fine, side)
        paper = ndimage.median_filter(small, window, mode="nearest")
        darker += float(
            (energy * (resized(paper, levels.shape, Image.Resampling.NEAREST) - levels)).sum()
        )
    return darker >= 0
