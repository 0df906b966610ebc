"""Small image operations, by OpenCV."""

from collections.abc import Sequence

import cv2
import numpy as np


def dilated(values: np.ndarray, size: int) -> np.ndarray:
    """The largest value in the square of odd `size` around each pixel."""
    square = np.ones((size, size), np.uint8)
    if values.dtype == bool:
        return cv2.dilate(values.view(np.uint8), square).view(bool)
    return cv2.dilate(values, square)


def closed(values: np.ndarray, size: int) -> np.ndarray:
    """Without the dark marks that a square of odd `size` does not fit into."""
    return cv2.morphologyEx(values, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))


def blurred(values: np.ndarray, reach: int = 1) -> np.ndarray:
    """By a Gaussian of variance `reach` / 2, cut off at `reach` pixels."""
    size, sigma = 2 * reach + 1, (reach / 2) ** 0.5 if reach > 1 else 0
    return cv2.GaussianBlur(values, (size, size), sigma, borderType=cv2.BORDER_REPLICATE)


def labelled(mask: np.ndarray) -> np.ndarray:
    """Each pixel's connected component, from 1. Pixels that touch at a corner are connected."""
    return cv2.connectedComponents(mask.view(np.uint8))[1]


def quantile(values: np.ndarray, share: float) -> float:
    """Sorting is vectorised, while `np.quantile` is slow on the many equal values of paper."""
    return float(np.sort(values, axis=None)[int(share * values.size)]) if values.size else 0.0


def median(values: np.ndarray) -> float:
    return quantile(values, 0.5)


def local_median(grey: np.ndarray, size: int) -> np.ndarray:
    """Of grey levels, rounded to whole ones."""
    return cv2.medianBlur(cv2.convertScaleAbs(grey), size).astype(np.float32)


def resized(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Averaged if it shrinks, and interpolated if it grows."""
    shrinks = shape[0] * shape[1] < values.shape[0] * values.shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(values, (shape[1], shape[0]), interpolation=how)


def thumbnail(values: np.ndarray, side: int) -> np.ndarray:
    """Averaged down by a whole factor, to about side × side pixels in all."""
    factor = min(round(values.size**0.5 / side), *values.shape)
    if factor < 2:
        return values
    return cv2.resize(values, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def edge_energy(grey: np.ndarray) -> np.ndarray:
    """The squared gradient, at the corners between pixels."""
    falling, rising = grey[1:, 1:] - grey[:-1, :-1], grey[:-1, 1:] - grey[1:, :-1]
    energy: np.ndarray = falling * falling + rising * rising
    return energy
