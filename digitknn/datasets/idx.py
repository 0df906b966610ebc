"""MNIST's own file format, IDX, with or without gzip."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from digitknn.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
BYTES_MAGIC = b"\0\0\x08"
MAX_BYTES = 1 << 30


def read_start(path: Path, count: int) -> bytes:
    """Up to `count` bytes of a file, unpacked if it is gzip."""
    with path.open("rb") as file:
        if not file.peek(2).startswith(GZIP_MAGIC):
            return file.read(count)
        try:
            return gzip.GzipFile(fileobj=file).read(count)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError("the gzip file is damaged or cut short") from error


def read_idx(path: Path) -> np.ndarray:
    header = read_start(path, 16)
    n_dimensions = header[3] if len(header) > 3 else 0
    start = 4 + 4 * n_dimensions
    if not header.startswith(BYTES_MAGIC) or not 4 < start <= len(header):
        raise InputError("not an IDX file of bytes")
    shape = struct.unpack_from(f">{n_dimensions}I", header, 4)
    size = math.prod(shape)
    if size > MAX_BYTES:
        raise InputError(f"the IDX file declares {size:,} bytes; the limit is {MAX_BYTES:,}")
    content = np.frombuffer(read_start(path, start + size + 1), np.uint8, offset=start)
    if len(content) != size:
        problem = "cut short" if len(content) < size else "too long"
        raise InputError(f"the IDX file is {problem} for the {shape[0]:,} items that it declares")
    return content.reshape(shape).copy()
