"""Files of prepared 28×28 images: CSV or TSV, IDX, and .npy."""

from pathlib import Path

import numpy as np
from torch import Tensor

from digitknn._utils.constants import PIXELS
from digitknn._utils.formats import TEXT_SUFFIXES, has_suffix
from digitknn.datasets.digits import as_images
from digitknn.datasets.idx import BYTES_MAGIC, MAX_BYTES, read_idx, read_start
from digitknn.datasets.spreadsheet import parse_spreadsheet
from digitknn.errors import InputError

NPY_MAGIC = b"\x93NUMPY"


def is_table(path: Path) -> bool:
    is_text = has_suffix(path.name, TEXT_SUFFIXES)
    return is_text or read_start(path, 6).startswith((NPY_MAGIC, BYTES_MAGIC))


def read_table(path: Path) -> tuple[Tensor, np.ndarray | None]:
    """The images, and their labels if the same file holds them."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the table is larger than the limit of {MAX_BYTES:,} bytes")
    start, labels = read_start(path, 6), None
    if start.startswith(NPY_MAGIC):
        try:
            pixels = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(
                f"the .npy file is cut short, or holds more than numbers ({error})"
            ) from error
    elif start.startswith(BYTES_MAGIC):
        pixels = read_idx(path)
        if pixels.ndim == 1:
            raise InputError("this IDX file holds labels, not images")
    else:
        content = read_start(path, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"the table unpacks to more than the limit of {MAX_BYTES:,} bytes")
        pixels, labels = parse_spreadsheet(content.decode("utf-8-sig", errors="replace"))
    if pixels.size < PIXELS:
        raise InputError("the file holds no 28×28 image")
    is_black_and_white = pixels.dtype.kind in "iu" and pixels.min() == 0 and pixels.max() == 1
    return as_images(pixels > 0 if is_black_and_white else pixels), labels
