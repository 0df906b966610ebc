"""Colour values -> one channel of dark ink on light paper, whatever their colours were."""

import cv2
import numpy as np

from digitknn.preprocessing.filters import edge_energy, local_median, median, resized, thumbnail

SAMPLE = 160  # pixels a side; enough to judge a picture's colours by
# A thumbnail's side, and the window of its median. A narrow window suits thin strokes under uneven
# light, and sees nothing of thick strokes, which a wide one does.
PAPER_SCALES = (32, 5), (16, 7), (12, 15)


def to_grey(values: np.ndarray) -> np.ndarray:
    """uint8 (height, width, 1 or 3) -> float32 (height, width).

    It is the mix of red, green and blue in which the sharpest changes are largest.
    """
    if values.shape[2] == 1:
        return values[..., 0].astype(np.float32)
    step = max(1, max(values.shape) // SAMPLE)
    sample = values[::step, ::step].transpose(2, 0, 1).astype(np.float32, order="C")
    changes = (sample[:, :, 2:] - sample[:, :, :-2]).reshape(3, -1)
    strong = changes * np.square(changes).sum(axis=0)
    mix = np.linalg.eigh(np.einsum("ip,jp->ij", strong, changes) + 1)[1][:, -1]
    mix = mix / np.abs(mix).sum() * (1 if mix.sum() > 0 else -1)
    return cv2.transform(values.astype(np.float32), np.append(mix, -255 * mix[mix < 0].sum())[None])


def dark_on_light(grey: np.ndarray) -> np.ndarray:
    return grey if ink_is_dark(grey) else 255 - grey


def has_flat_paper(grey: np.ndarray) -> bool:
    """As a drawing has: most of it is exactly its lightest value."""
    return bool(2 * np.count_nonzero(grey == grey.max()) > grey.size)


def border_level(grey: np.ndarray) -> float:
    return median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))


def ink_is_dark(grey: np.ndarray) -> bool:
    """Edges lie between ink and paper: they are darker than the paper if the ink is."""
    fine = thumbnail(grey, SAMPLE)
    if min(fine.shape) < 2:
        return True
    darkest, typical, lightest = fine.min(), median(fine), fine.max()
    if typical == border_level(fine) and typical in (darkest, lightest):  # a clean drawing
        return bool(typical == lightest)
    energy = edge_energy(fine)
    levels = (fine[1:, 1:] + fine[:-1, :-1] + fine[:-1, 1:] + fine[1:, :-1]) / 4
    darker, small = 0.0, fine
    for side, window in PAPER_SCALES:
        shrink = max(1, fine.size**0.5 / side)
        small = resized(small, [max(1, round(n / shrink)) for n in fine.shape])
        paper = local_median(small, window)
        paper = cv2.resize(paper, levels.shape[::-1], interpolation=cv2.INTER_NEAREST)
        darker += float((energy * (paper - levels)).sum())
    return darker >= 0
