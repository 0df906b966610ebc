"""Opening a table's bytes: a file or a member of a zip archive, gzipped or not."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from digitknn.errors import InputError

File = Path | zipfile.Path

GZIP_MAGIC = b"\x1f\x8b"
MAX_BYTES = 2_000_000_000  # unpacked


@contextmanager
def open_unpacked(file: File) -> Iterator[IO[bytes]]:
    with unpacking(), file.open("rb") as stream:
        is_gzip = stream.read(2) == GZIP_MAGIC
        stream.seek(0)
        yield gzip.GzipFile(fileobj=stream) if is_gzip else stream  # type: ignore[misc]


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("the archive is damaged or cut short") from error
    except NotImplementedError as error:
        raise InputError(f"the archive must be unpacked first ({error})") from error


def read_start(file: File) -> bytes:
    """Enough to tell its format."""
    with open_unpacked(file) as stream:
        return stream.read(1024)


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(f"the table is larger than the limit of {MAX_BYTES:,} bytes")
