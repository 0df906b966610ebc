"""Dark ink on light paper -> how much ink each pixel holds, whatever the light."""

import cv2
import numpy as np

from digitknn.preprocessing.components import LOW, stroke_width
from digitknn.preprocessing.filters import (
    blurred,
    closed,
    dilated,
    edge_energy,
    median,
    quantile,
    thumbnail,
)

# In pixels a side.
TINY = 40  # such a picture is mostly digit, with no paper to learn the grain from
SMALL = 64  # blurring a smaller one would cost more detail than grain
# In grey levels.
FAINTEST = 3  # anything fainter is paper
LEAST_DETAIL, MOST_GRAIN = 0.6, 8  # a thumbnail with less is blank, and one with more is not
PALEST = 30  # paler marks beside dark writing are smudges, or show through from the back
# In multiples of the paper's grain.
DETAIL_OVER_GRAIN = 9  # the strongest detail of blank paper stays under this
LEVEL_OVER_GRAIN = 6  # a typical stroke is stronger than this
PALE_OVER_GRAIN = 12  # and so is pale writing, whose edges must stand clear of the grain too
GRAINY = 15  # with less contrast than this, a picture is blurred more
# Quantiles of a picture's darkness.
MOSTLY_PAPER, COARSE_GRAIN = 0.75, 0.9
MAX_GRAIN = 0.3  # of the darkest ink; more than this is writing that fills the picture
WIPED_OUT = 0.1  # of the edges' sharpness; with less left, a closing has covered the strokes
STROKE_MARGIN = 2.75  # a blot or a crossing is so much wider than a stroke
SURROUNDINGS = 4  # stroke widths each way, within which ink is compared
PALEST_SHARE = 0.2  # of a typical stroke; pencil beside print is stronger than this


def black_top_hat(grey: np.ndarray, is_drawing: bool) -> np.ndarray:
    """How many grey levels darker than the paper each pixel is.

    The paper is the picture's closing, which wipes out strokes and keeps wider things, shadows
    among them, as they are.
    """
    small = thumbnail(grey, 2 * SMALL)
    smaller = thumbnail(small, SMALL)
    if not is_drawing and _is_blank(small) and _is_blank(smaller):
        return np.zeros_like(grey)
    if min(grey.shape) > SMALL:
        grey = _denoised(grey)
    # A drawing's paper is the same all over, also under a stroke along its border.
    paper = grey.max() if is_drawing else closed(grey, _widest_stroke(smaller, grey.shape) | 1)
    ink = paper - grey
    # The closing follows the top of the paper's grain, so blank paper is not at zero.
    grain = quantile(_sample(ink), 1 / 2 if min(ink.shape) > TINY else 1 / 4)
    ink -= min(grain, MAX_GRAIN * ink.max())
    # A shadow dims ink and paper alike.
    brightest = paper.max() + 1
    return np.asarray(np.maximum(ink * (brightest / np.maximum(paper, brightest / 2)), 0))


def ink_level(ink: np.ndarray) -> float:
    """The strength of a typical stroke, or 0 if nothing stands out from the paper's grain."""
    counts = cv2.calcHist([ink], [0], None, [512], [0, 512]).ravel().astype(float)
    levels, darkest = np.arange(len(counts)), np.flatnonzero(counts)[-1]
    grain = counts.cumsum().searchsorted(MOSTLY_PAPER * ink.size) if min(ink.shape) > TINY else 0
    floor = max(FAINTEST, min(LEVEL_OVER_GRAIN * grain + FAINTEST, (darkest + 1) // 2))
    # Weighing by strength lets a few pixels of ink outweigh a page of grain.
    weights = (counts * levels**3 * (levels >= floor)).cumsum()
    return float(weights.searchsorted(weights[-1] / 2)) if weights[-1] else 0.0


def local_level(ink: np.ndarray, level: float) -> np.ndarray:
    """For each pixel, the strength of the strokes around it: `level`, or less where they are pale.

    It never falls so low that the paper's grain would pass for ink.
    """
    marked = ink > LOW * level
    grain = quantile(_sample(ink)[~_sample(dilated(marked, 5))], COARSE_GRAIN)
    floor = min(level, max(PALE_OVER_GRAIN * grain, PALEST_SHARE * level, PALEST))
    reach = max(2, round(SURROUNDINGS * stroke_width(marked)))
    step = max(1, reach // SURROUNDINGS)  # the level changes slowly, so a coarse grid will do
    peaks = np.ascontiguousarray(dilated(ink, step | 1)[step // 2 :: step, step // 2 :: step])
    if peaks.size == 0:
        return np.full_like(ink, level)
    nearby = blurred(dilated(peaks, 2 * (reach // step) + 1).clip(floor, level), 2)
    return cv2.resize(nearby, ink.shape[::-1])


def _sample(values: np.ndarray) -> np.ndarray:
    step = max(1, min(values.shape) // SMALL)
    return values[::step, ::step]


def _is_blank(small: np.ndarray) -> bool:
    """Light changes smoothly, and grain is the same all over. Ink is neither."""
    smooth = blurred(small)
    detail = np.abs(smooth - blurred(smooth, 3))[2:-2, 2:-2]
    limit = np.clip(DETAIL_OVER_GRAIN * median(detail[::2, ::2]), LEAST_DETAIL, MOST_GRAIN)
    return bool(detail.max(initial=0) < limit)


def _denoised(grey: np.ndarray) -> np.ndarray:
    """Blurred enough to join the dots of a pencil or a dithered scan, and more if it is grainy."""
    rows = grey[:: max(1, len(grey) // 12)]
    grain = median(np.abs(np.diff(rows, axis=1)))
    return blurred(grey, 4 if median(rows) - grey.min() < GRAINY * grain else 1)


def _widest_stroke(small: np.ndarray, shape: tuple[int, ...]) -> int:
    """Generously. The narrower it is, the less of a shadow is taken for ink."""
    if max(shape) <= TINY:
        return max(shape)
    widest = min(max(shape) // 2, min(shape))
    sharpness = np.square(edge_energy(small)).sum()
    for window in (3, 5, 7):
        if np.square(edge_energy(closed(small, window))).sum() < WIPED_OUT * sharpness:
            return min(widest, int(STROKE_MARGIN * window * shape[0] / small.shape[0]))
    return widest
