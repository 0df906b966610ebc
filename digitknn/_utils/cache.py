"""Arrays that are slow to make, kept in the user's cache folder. A bad cache costs only time."""

import contextlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from digitknn._utils.files import remove_partial_files, write_atomically

KEPT_PER_NAME = 4


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("DIGITKNN_CACHE") or platformdirs.user_cache_dir("digitknn"))


def key_of_files(*paths: Path) -> str:
    """For data files, and for source files: they hold every parameter, so none can be forgotten."""
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"


def cached(name: str, key: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    """The bytes that `make` returns, flat. `key` must change whenever they would.

    A file holds the bytes and then their CRC-32, which covers the key too.
    """
    try:
        path = cache_folder() / f"{name}-{key}.bin"
    except ImportError:  # a source tree on a bare GPU machine must still run its benchmark
        return make().reshape(-1)

    def checksum(content: np.ndarray) -> bytes:
        return zlib.crc32(content.data, zlib.crc32(key.encode())).to_bytes(4)

    with contextlib.suppress(OSError):
        remove_partial_files(path.parent)
        stored = np.fromfile(path, np.uint8)
        if stored[-4:].tobytes() == checksum(stored[:-4]):
            return stored[:-4]
    content = make().reshape(-1)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            file.write(content.data)
            file.write(checksum(content))
        for old in sorted(path.parent.glob(f"{name}-*.bin"), key=os.path.getmtime)[:-KEPT_PER_NAME]:
            old.unlink()
    return content
