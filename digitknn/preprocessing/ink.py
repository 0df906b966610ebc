"""Dark ink on light paper -> how much ink each pixel holds, whatever the light."""

import numpy as np

from digitknn.preprocessing.filters import blurred, closed, edge_energy, median, thumbnail

FAINTEST = 3  # grey levels; anything fainter is paper
TINY = 40  # pixels; such a picture is mostly digit, with no paper to learn the noise from


def black_top_hat(grey: np.ndarray, is_drawing: bool) -> np.ndarray:
    """How much darker than the paper each pixel is.

    The paper is the picture's closing, which wipes out strokes and keeps wider things, shadows
    among them, as they are.
    """
    small = thumbnail(grey, 128)
    smaller = thumbnail(small, 64)
    if not is_drawing and _is_blank(small) and _is_blank(smaller):
        return np.zeros_like(grey)
    if min(grey.shape) > 64:
        grey = _denoised(grey)
    size = _widest_stroke(smaller, grey.shape) | 1
    if is_drawing:  # its paper goes on beyond the border, so a stroke along that is no shadow
        paper = closed(np.pad(grey, 1, constant_values=grey.max()), size)[1:-1, 1:-1]
    else:
        paper = closed(grey, size)
    ink: np.ndarray = paper - grey
    # The closing follows the top of the paper's grain, so blank paper is not at zero.
    step = max(1, min(ink.shape) // 64)
    sample = np.sort(ink[::step, ::step], axis=None)
    ink -= min(sample[len(sample) // (2 if min(ink.shape) > TINY else 4)], 0.3 * ink.max())
    # A shadow dims ink and paper alike.
    brightest = paper.max() + 1
    ink *= brightest / np.maximum(paper, brightest / 2, out=paper)
    np.maximum(ink, 0, out=ink)
    return ink


def ink_level(ink: np.ndarray) -> float:
    """The strength of a typical stroke, or 0 if nothing stands out from the paper's grain."""
    counts = np.bincount(ink.astype(np.intp).ravel())
    levels = np.arange(len(counts))
    noise = counts.cumsum().searchsorted(0.75 * ink.size) if min(ink.shape) > TINY else 0
    floor = max(FAINTEST, min(6 * noise + 3, len(counts) // 2))
    # Weighing by strength lets a few pixels of ink outweigh a page of grain.
    weights = (counts * levels**3.0 * (levels >= floor)).cumsum()
    return float(weights.searchsorted(weights[-1] / 2)) if weights[-1] else 0.0


def _is_blank(small: np.ndarray) -> bool:
    """Light changes smoothly, and grain is the same all over. Ink is neither."""
    if min(small.shape) < 5:
        return True
    smooth = blurred(small)
    detail = np.abs(smooth - blurred(smooth, 3))[2:-2, 2:-2]
    return bool(detail.max() < np.clip(9 * median(detail[::2, ::2]), 0.6, 8))


def _denoised(grey: np.ndarray) -> np.ndarray:
    """Blurred enough to join the dots of a pencil or a dithered scan, and more if it is grainy."""
    rows = grey[:: max(1, len(grey) // 12)]
    noise = median(np.abs(np.diff(rows, axis=1)))
    contrast = median(rows) - grey.min()
    return blurred(grey, 4 if contrast < 15 * noise else 1)


def _widest_stroke(small: np.ndarray, shape: tuple[int, ...]) -> int:
    """Generously. The narrower it is, the less of a shadow is taken for ink."""
    if max(shape) <= TINY:
        return max(shape)
    widest = int(min(0.5 * max(shape), min(shape)))
    sharpness = np.square(edge_energy(small)).sum()
    for window in (3, 5, 7):
        if np.square(edge_energy(closed(small, window))).sum() < 0.1 * sharpness:
            return min(widest, int(2.75 * window * shape[0] / small.shape[0]))
    return widest
