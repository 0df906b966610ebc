"""Knowing a file again that a command wrote, as long as no one has changed it.

A corrected CSV looks just like the one that was written, so only a record can tell them apart. It
is an empty file in the cache, named for the SHA-256 of the content.
"""

import contextlib
import hashlib
from pathlib import Path


def remember(path: Path) -> None:
    with contextlib.suppress(OSError):  # then the file is taken for someone else's, which is safe
        record = _record_of(path)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def is_as_written(path: Path) -> bool:
    return _record_of(path).exists()


def _record_of(path: Path) -> Path:
    from digitknn._utils.cache import cache_folder

    with path.open("rb") as file:
        return cache_folder() / "written" / hashlib.file_digest(file, "sha256").hexdigest()
