"""Arrays in files: IDX, which is MNIST's own format, and NumPy's .npy."""

import math
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from digitknn.datasets.streams import File, check_size, open_unpacked
from digitknn.errors import InputError

IDX_MAGIC = b"\0\0\x08"  # of bytes
NPY_MAGIC = b"\x93NUMPY"
BYTES_PER_BLOCK = 8 << 20


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype


def is_array(start: bytes) -> bool:
    return start.startswith((IDX_MAGIC, NPY_MAGIC))


def shape_of(file: File) -> tuple[int, ...]:
    with open_unpacked(file) as stream:
        return _read_header(stream).shape


def read_array(file: File) -> np.ndarray:
    return np.concatenate(list(read_blocks(file)))


def read_blocks(file: File) -> Iterator[np.ndarray]:
    """Some rows at a time, so that a large array of floats need not fit in memory."""
    with open_unpacked(file) as stream:
        (n_rows, *row), is_by_column, dtype = _read_header(stream)
        row_bytes = math.prod(row) * dtype.itemsize
        check_size(n_rows * row_bytes)
        if n_rows * row_bytes == 0:
            raise InputError("the array is empty")
        step = n_rows if is_by_column else max(1000, BYTES_PER_BLOCK // row_bytes)
        for start in range(0, n_rows, step):
            count = min(step, n_rows - start)
            content = stream.read(count * row_bytes)
            if len(content) < count * row_bytes:
                raise InputError(f"the file is cut short for the {n_rows:,} items that it declares")
            yield np.frombuffer(content, dtype).reshape(
                count, *row, order="F" if is_by_column else "C"
            )
        if stream.read(1):
            raise InputError(f"the file is too long for the {n_rows:,} items that it declares")


def _read_header(stream: IO[bytes]) -> Header:
    start = stream.read(4)
    try:
        if start.startswith(IDX_MAGIC):
            shape = struct.unpack(f">{start[3]}I", stream.read(4 * start[3]))
            header = Header(shape, is_by_column=False, dtype=np.dtype(np.uint8))
        else:
            stream.seek(0)
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            npy = np.lib.format
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            header = Header(*read(stream))
    except Exception as error:  # NumPy parses a header as Python, which fails in many ways
        raise InputError("the array's header is damaged") from error
    if min(header.shape, default=0) < 0:
        raise InputError("the array's header is damaged")
    if header.dtype.hasobject or header.dtype.names:
        raise InputError("the array holds more than numbers, and pickles are never loaded")
    return header._replace(shape=header.shape or (1,))
