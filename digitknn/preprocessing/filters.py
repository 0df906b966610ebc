"""Small image operations. As whole-array steps they are several times faster than SciPy's."""

from collections.abc import Sequence

import numpy as np
from PIL import Image


def dilated(values: np.ndarray, size: int) -> np.ndarray:
    """The largest value in the square of odd `size` around each pixel."""
    return _extremes(values, size, np.maximum)


def closed(values: np.ndarray, size: int) -> np.ndarray:
    """Without the dark marks that a square of odd `size` does not fit into."""
    return _extremes(dilated(values, size), size, np.minimum)


def _extremes(values: np.ndarray, size: int, pick: np.ufunc) -> np.ndarray:
    """Each step picks between a pixel and two others, which triples the window that it covers."""
    for turned in (False, True):
        reach = 0
        while (shift := min(2 * reach + 1, size // 2 - reach)) > 0:
            source, values = values, values.copy()
            a, b = (source.T, values.T) if turned else (source, values)
            # Past the border, the border pixel's window stands in for what is left.
            pick(b[shift:], a[:-shift], out=b[shift:])
            pick(b[:shift], a[:1], out=b[:shift])
            pick(b[:-shift], a[shift:], out=b[:-shift])
            pick(b[-shift:], a[-1:], out=b[-shift:])
            reach += shift
    return values


def blurred(values: np.ndarray, times: int = 1) -> np.ndarray:
    """Weights of 1, 2, 1 each way: close to a Gaussian of variance `times` / 2."""
    for _ in range(times):
        for turned in (False, True):
            source, values = values, values * 2
            a, b = (source.T, values.T) if turned else (source, values)
            b[1:] += a[:-1]
            b[:-1] += a[1:]
            b[0] += a[0]
            b[-1] += a[-1]
        values /= 16
    return values


def median(values: np.ndarray) -> float:
    """Sorting is vectorised, while `np.median` is slow on the many equal values of paper."""
    return float(np.sort(values, axis=None)[values.size // 2])


def local_median(values: np.ndarray, size: int) -> np.ndarray:
    """For thumbnails only: it sorts a copy of every window."""
    rows, columns = (np.arange(-(size // 2), n + size // 2).clip(0, n - 1) for n in values.shape)
    windows = np.lib.stride_tricks.sliding_window_view(values[rows][:, columns], (size, size))
    return np.sort(windows.reshape(*values.shape, -1))[..., size * size // 2]


def resized(values: np.ndarray, shape: Sequence[int], how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((shape[1], shape[0]), how))


def thumbnail(values: np.ndarray, side: int) -> np.ndarray:
    """Averaged down by a whole factor, to about side × side pixels in all."""
    factor = round(values.size**0.5 / side)
    return values if factor < 2 else np.asarray(Image.fromarray(values).reduce(factor))


def edge_energy(grey: np.ndarray) -> np.ndarray:
    """The squared gradient, at the corners between pixels."""
    falling, rising = grey[1:, 1:] - grey[:-1, :-1], grey[:-1, 1:] - grey[1:, :-1]
    energy: np.ndarray = falling * falling + rising * rising
    return energy
