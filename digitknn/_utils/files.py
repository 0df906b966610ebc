"""Writing a file so that it is either whole or absent, whenever the process dies."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():  # a private file stays private
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """What a process that was killed while writing has left in `folder`'s subfolders."""
    for path in folder.glob(f"*/.{'[0-9a-f]' * 32}.partial"):
        path.unlink(missing_ok=True)
