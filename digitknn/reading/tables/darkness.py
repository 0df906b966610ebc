"""How much darker than its paper each pixel is, whatever the light."""

import cv2
import numpy as np

# Darkness runs from 0, the paper, to 255, black.
FAINTEST = 8  # darkness; creases and JPEG's ripples stay below it
BRIGHTEST = 0.9  # the quantile of the paper that stands for its brightest, past any glare
SHEET = 0.65  # of the brightest paper; what is darker may be the desk, with a grain of its own
GRAIN_DEVIATIONS = 3  # standard deviations; the grain seldom gets so dark, and never in a line


def box(width: int, height: int) -> np.ndarray:
    """A rectangular structuring element. Its sides are made odd, so that it has a middle."""
    return np.ones((height | 1, width | 1), np.uint8)


def paper_of(grey: np.ndarray, widest: int) -> np.ndarray:
    """The picture without its strokes of up to `widest` pixels: a morphological closing.

    Shadows, shaded cells and the desk are wider than that, so they count as paper.
    """
    return cv2.morphologyEx(grey, cv2.MORPH_CLOSE, box(widest, widest))


def darkness_of(grey: np.ndarray, paper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The darkness, and the darkness up to which each pixel may be grain. Both are uint8."""
    # The sensor's noise is as many grey levels in a shadow as in the light.
    light = paper[::7, ::7].astype(np.int16)
    sample = (light - grey[::7, ::7])[light >= SHEET * np.quantile(light, BRIGHTEST)]
    bare = np.median(sample)  # above 0, since a closing follows the grain's bright peaks
    apart = np.abs(sample - bare)
    deviation = sample[apart <= 4 * np.median(apart) + 2].std()  # without the ink
    levels = np.arange(256)
    paper = cv2.LUT(paper, (levels - bare).clip(1, 255).astype(np.uint8))
    grain = (255 * GRAIN_DEVIATIONS * deviation / levels.clip(1)).clip(FAINTEST, 255)
    darkness = cv2.divide(cv2.subtract(paper, grey), paper, scale=255)
    return darkness, cv2.LUT(paper, grain.astype(np.uint8))
