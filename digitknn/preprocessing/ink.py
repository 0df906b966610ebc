"""Colour values -> how much ink each pixel holds, whatever the ink, the paper and the light."""

import numpy as np
from PIL import Image
from scipy import ndimage

THUMBNAIL = 32
FAINTEST = 5  # grey levels; anything fainter is paper


def dark_on_light(values: np.ndarray) -> np.ndarray:
    """One channel, the mix of colours in which the ink stands out most, with the ink dark."""
    grey = values[..., 0] if values.shape[2] == 1 else _best_mix(values)
    return grey if _ink_is_dark(grey) else 255 - grey


def resized(values: np.ndarray, height: int, width: int, how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((width, height), how))


def _best_mix(colours: np.ndarray) -> np.ndarray:
    step = max(1, max(colours.shape) // 200)
    sample = colours[::step, ::step]
    changes = (sample[:, 2:] - sample[:, :-2]).reshape(-1, 3)
    strong = changes * np.square(changes).sum(axis=1, keepdims=True)
    mix = np.linalg.eigh(strong.T @ changes + np.float32(1))[1][:, -1]
    mix = mix / np.abs(mix).sum() * (1 if mix.sum() > 0 else -1)
    grey: np.ndarray = sum(colours[..., channel] * mix[channel] for channel in range(3))
    return grey - 255 * mix[mix < 0].sum()


def _ink_is_dark(grey: np.ndarray) -> bool:
    """Ink is what departs from the paper around it, and the border is mostly paper."""
    shrink = max(1, (grey.size / THUMBNAIL**2) ** 0.5)
    height, width = (max(1, round(side / shrink)) for side in grey.shape)
    small = resized(grey, height, width, Image.Resampling.BOX)
    window = max(3, min(height, width, THUMBNAIL) // 3 | 1)
    paper = ndimage.median_filter(small, window, mode="nearest")
    # A thumbnail averages thin strokes away, so the departures are measured before it.
    step = max(1, int(shrink / 8))
    fine = grey[::step, ::step]
    departures = fine - resized(paper, *fine.shape, Image.Resampling.NEAREST)
    low = ndimage.grey_opening(fine, max(3, min(fine.shape) // 8))
    high = ndimage.grey_closing(fine, max(3, min(fine.shape) // 8))
    departures = np.where(departures > 0, np.minimum(departures, fine - low), np.maximum(departures, fine - high))
    cubes = departures * departures * departures
    skew = cubes.sum() / (np.abs(cubes).sum() + 1)
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    if min(grey.shape) <= 64:
        spread = small.std() + 1e-3
        skew = 0.5 * skew + np.clip(3 * (small.mean() - np.median(border)) / spread, -1, 1)
    return bool(skew <= 0)


def ink_strength(grey: np.ndarray, widest: int) -> np.ndarray:
    """How much darker than the paper each pixel is, in strokes up to `widest` pixels wide.

    Closing wipes out such strokes and keeps wider things, shadows among them, as they are.
    """
    noise = _noise(grey)
    if noise > 0.5 and min(grey.shape) > 64:
        grey = ndimage.gaussian_filter(grey, 0.8, truncate=2.5)
    paper = ndimage.grey_closing(grey, widest, mode="mirror")
    ink = paper - grey
    # The closing follows the top of the paper's grain, so blank paper is not at zero.
    step = max(1, min(ink.shape) // 64)
    ink -= np.quantile(ink[::step, ::step], 0.25)
    # A shadow dims ink and paper alike.
    brightest = paper.max() + 1
    lit: np.ndarray = ink.clip(min=0) * (brightest / np.maximum(paper, brightest / 2))
    return lit


def _noise(grey: np.ndarray) -> float:
    rows = grey[:: max(1, len(grey) // 32)]
    return float(np.quantile(np.abs(np.diff(rows, axis=1, append=rows[:, -1:])), 0.6))


def ink_level(ink: np.ndarray) -> float:
    """The strength of a typical stroke, or 0 if nothing stands out from the paper's grain."""
    counts = np.bincount(ink.astype(np.intp).ravel()).astype(float)
    levels = np.arange(len(counts))
    below = counts.cumsum()
    grain = levels[below.searchsorted(0.5 * ink.size)] if min(ink.shape) > 64 else 0
    floor = max(FAINTEST, min(4 * grain, 60))
    # Weighing by strength lets a few pixels of ink outweigh a page of grain.
    weights = (counts * levels**3.0 * (levels >= floor)).cumsum()
    return float(levels[weights.searchsorted(weights[-1] / 2)]) if weights[-1] else 0.0
