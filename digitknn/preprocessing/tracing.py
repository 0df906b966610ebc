"""Following thin, nearly level lines through a mask, as staff lines are followed in sheet music."""

from typing import NamedTuple

import numpy as np

from digitknn._utils.jit import inline, kernel, subroutine

MAX_SLOPE = 0.17  # 8 degrees, and a little for a bend
MIN_LENGTH = 12  # pixels
MIN_ASPECT = 7  # length over thickness
MAX_TRACES = 400
SEED_STEP = 3  # columns


class Trace(NamedTuple):
    start: int
    thickness: float
    middles: np.ndarray  # the line's row in each column from `start` on

    @property
    def length(self) -> int:
        return len(self.middles)

    @property
    def stop(self) -> int:
        return self.start + self.length

    @property
    def slope(self) -> float:
        return float(self.middles[-1] - self.middles[0]) / self.length


def trace_lines(mask: np.ndarray, min_length: float = 0) -> list[Trace]:
    """The lines from left to right that are straight, or only a little bent."""
    mask, width = np.ascontiguousarray(mask), mask.shape[1]
    min_length = max(min_length, MIN_LENGTH)
    while True:
        middles = np.empty((MAX_TRACES, 2, width), np.float32)
        spans = np.empty((MAX_TRACES, 2), np.int64)
        count = _trace_all(mask, np.zeros_like(mask), int(min_length), middles, spans)
        if count < MAX_TRACES:
            break
        min_length *= 2  # so many are the strokes of a page of digits
    fitted = (
        _fit(start, *middles[n, :, start:stop]) for n, (start, stop) in enumerate(spans[:count])
    )
    return [trace for trace in fitted if trace]


def _fit(start: int, middles: np.ndarray, thicknesses: np.ndarray) -> Trace | None:
    is_clear = thicknesses > 0
    powers = np.vander(np.linspace(-1, 1, len(middles)), 3)
    known = powers[is_clear]
    bend, slope, _ = curve = np.linalg.solve(
        known.T @ known + np.diag([1e-2, 0, 0]), known.T @ middles[is_clear]
    )
    thickness = float(np.sort(thicknesses[is_clear])[len(known) // 2])
    stray = np.abs(known @ curve - middles[is_clear]).mean()
    is_straight = (
        stray < 0.35 + 0.1 * thickness + len(middles) / 500
        and abs(bend) < 0.03 * len(middles) + 0.3
    )
    if (
        not is_straight
        or abs(slope) > MAX_SLOPE * len(middles) / 2
        or len(middles) < MIN_ASPECT * thickness
    ):
        return None
    # Where it is clear, the line is where it was seen.
    offsets = np.interp(powers[:, 1], known[:, 1], middles[is_clear] - known @ curve)
    return Trace(int(start), thickness, powers @ curve + offsets * (stray > 0.5))


@kernel
def _trace_all(
    mask: np.ndarray, seen: np.ndarray, min_length: int, middles: np.ndarray, spans: np.ndarray
) -> int:
    count = 0
    for x in range(1, mask.shape[1], SEED_STEP):
        y = 0
        while y < mask.shape[0] and count < len(spans):
            if not mask[y, x]:
                y += 1
                continue
            top, y = _run(mask, y, x, mask.shape[0])
            middle = (top + y - 1) / 2
            if not seen[int(middle), x] and (y - top) * MIN_ASPECT <= mask.shape[1]:
                first, before = _follow(
                    mask, seen, (middle, x), y - top, np.int64(-1), middles[count]
                )
                last, after = _follow(mask, seen, (middle, x), y - top, np.int64(1), middles[count])
                length = last + 1 - first
                if (
                    length >= max(min_length, (MIN_ASPECT - 2) * (y - top))
                    and before + after > 0.4 * length
                ):
                    spans[count, 0], spans[count, 1] = first, last + 1
                    count += 1
    return count


@subroutine
def _follow(
    mask: np.ndarray,
    seen: np.ndarray,
    seed: tuple[float, int],
    first_thickness: int,
    step: int,
    out: np.ndarray,
) -> tuple[int, int]:
    """An alpha-beta filter. Returns the last column, and in how many the line stood clear.

    `out` gets its middle and its thickness in each column. The thickness is 0 where it is hidden.
    """
    y, x = seed
    slope, thickness, n_clear, last, hidden = 0.0, float(first_thickness), 0, x, 0
    while 0 <= x < mask.shape[1] and -1 < y < mask.shape[0] and abs(x - last) <= 2 + n_clear // 25:
        out[0, x], out[1, x] = y, 0
        for offset in (0, -1, 1):
            row = int(y + 0.5) + offset
            if 0 <= row < mask.shape[0] and mask[row, x]:
                top, bottom = _run(mask, row, x, int(2 * thickness) + 3)
                error = (top + bottom - 1) / 2 - y
                if (
                    abs(bottom - top - thickness) <= 1.2 + 0.35 * thickness
                    and abs(error) <= 1.2 + thickness / 5
                ):
                    if seen[int(y + error), x] and x != seed[1]:
                        return last, 0  # another trace has been here
                    out[0, x], out[1, x] = y + error, bottom - top
                    seen[int(y + error), x] = True
                    n_clear, hidden, last = n_clear + 1, 0, x
                    y += 0.3 * error
                    slope = min(
                        max(slope + error * max(0.008, 0.5 / (n_clear + 10)), -MAX_SLOPE), MAX_SLOPE
                    )
                    thickness += (bottom - top - thickness) * max(0.03, 1 / (n_clear + 1))
                elif hidden < 3 * thickness + 2 * n_clear:  # a stroke lies over it
                    hidden, last = hidden + 1, x
                break
        x, y = x + step, y + slope
    return last, n_clear


@inline
def _run(mask: np.ndarray, y: int, x: int, reach: int) -> tuple[int, int]:
    """The rows of the ink around a pixel in its column, looking at most `reach` each way."""
    top, bottom = y, y + 1
    while top > max(0, y - reach) and mask[top - 1, x]:
        top -= 1
    while bottom < min(mask.shape[0], y + reach) and mask[bottom, x]:
        bottom += 1
    return top, bottom
