"""Which columns of a table are the pixels, and which is the label."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from digitknn._utils.constants import PIXELS
from digitknn.errors import InputError

LABEL_NAMES = ({"label", "labels"}, {"class", "digit", "target", "y", "category"})  # by rank
ROW_NUMBER_NAME = re.compile(r"|id|image_?id|index|row|unnamed: \d+|__index_level_\d+__")


def pixel_columns(names: Sequence[str]) -> list[int]:
    """In the order of the numbers in their names. One more than 784 has the label at an end."""

    def numbers(column: int) -> tuple[int, ...]:
        return tuple(int(digits) for digits in re.findall(r"\d+", names[column]))

    columns = (i for i, name in enumerate(names) if not ROW_NUMBER_NAME.fullmatch(name.lower()))
    pixels = sorted(filter(numbers, columns), key=numbers)
    has_label = any(_plain(name) in rank for name in names for rank in LABEL_NAMES)
    if not PIXELS <= len(pixels) <= PIXELS + (not has_label):
        raise InputError(
            f"{len(pixels)} columns are numbered as pixels, but an image needs {PIXELS}"
        )
    if len(set(map(numbers, pixels))) < len(pixels):
        raise InputError("two columns have the same number in their names: which is the pixel?")
    return pixels


def label_column(names: Sequence[str]) -> int | None:
    for rank in LABEL_NAMES:
        found = [i for i, name in enumerate(names) if _plain(name) in rank]
        if len(found) > 1:
            listed = " or ".join(repr(names[i]) for i in found)
            raise InputError(f"the label may be {listed}: name just one column 'label'")
        if found:
            return found[0]
    return None


def _plain(name: str) -> str:
    return name.lower().strip("# '")


def label_is_last(blocks: Iterable[np.ndarray]) -> bool:
    """Of rows of 785 values. A corner pixel has much the same values as the one beside it."""
    ends = np.empty((0, 4))
    for block in blocks:
        ends = np.concatenate([ends, block[:, [0, 1, -1, -2]]])
        # The earth mover's distance, between each end column and its neighbour.
        ordered = np.sort(ends, axis=0)
        first, last = np.abs(ordered[:, ::2] - ordered[:, 1::2]).mean(axis=0)
        if max(first, last) > 2 + 10 * min(first, last):
            break  # else read on: a table in order of label starts with many 0s
    is_whole = (ends[:, ::2] % 1 == 0).all(axis=0)
    if is_whole.sum() == 1:
        return bool(is_whole[1])
    if max(first, last) < 3 * min(first, last):
        raise InputError(
            "the label may be the first column or the last: name it 'label' in a header"
        )
    return bool(last > first)
