"""Writing a file so that it is either whole or absent, whenever the process dies."""

import contextlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """When the block has ended, the file is on the disk."""
    remove_partial_files(path.parent)
    with write_one_of_many(path) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def write_one_of_many(path: Path) -> Iterator[BinaryIO]:
    """It does not wait for the disk, and leaves `remove_partial_files` to the caller."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            _lock(file)
            if path.exists():  # a private file stays private
                shutil.copymode(path, partial)
            yield file
            file.flush()
            if sys.platform == "win32":  # it cannot rename an open file
                file.close()
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """What a process that was killed while writing has left. A live writer holds a lock."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        with contextlib.suppress(OSError):
            with path.open("rb") as file:
                is_abandoned = _lock(file)
            if is_abandoned:
                path.unlink()


def _lock(file: BinaryIO) -> bool:
    """Windows needs none: it refuses to delete a file that is open."""
    if sys.platform != "win32":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
