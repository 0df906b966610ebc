"""Compiling loops with Numba, and keeping the result only for as long as it is right."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from digitknn._utils.cache import key_of_files
from digitknn._utils.notices import say_once

# Sums may be reordered so that they vectorise. Infinity keeps its meaning. The loops do not
# allocate, so they are spared Numba's reference counting.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "nsz", "contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
INLINE: Any = _INTERNAL | {"forceinline": True}


def kernel(function: Callable[..., Any], **changes: Any) -> Any:
    """A loop that Python calls. It may use only its own folder, `simd` and `constants`."""
    options: dict[str, Any] = _OPTIONS | changes
    compiled = numba.njit(function, **options)
    try:
        compiled._cache = _FolderCache(function)  # type: ignore[attr-defined]
    except RuntimeError:
        say_once("Compiling anew in every run: set NUMBA_CACHE_DIR to a folder you can write to.")
    return compiled


def exact_kernel(function: Callable[..., Any]) -> Any:
    """It rounds after each operation, in the order written, as a chain of torch operations does."""
    return kernel(function, fastmath=False)


def inline(function: Callable[..., Any]) -> Any:
    """A part of a kernel."""
    return numba.njit(function, **INLINE)


def pasted(function: Callable[..., Any]) -> Any:
    """A part that calls subroutines. Compiled by itself, it would optimise them all once more."""
    return numba.njit(function, inline="always", **_INTERNAL)


def subroutine(function: Callable[..., Any]) -> Any:
    """A part of a kernel that is too long, or runs too seldom, to be worth inlining."""
    return numba.njit(function, **_INTERNAL)


class _FolderCache(FunctionCache):
    """Numba watches only a kernel's own file, and trusts whatever it finds in its cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _key_of_folder(Path(inspect.getfile(function)).parent)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            compiled = super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            compiled = None
        if compiled is None:
            say_once("Compiling for this processor. It takes a few seconds, the first time only.")
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:  # a full disk, or a damaged index that cannot be replaced
            say_once(f"Compiled code could not be kept in {self.cache_path}: {error}")


@functools.cache
def _key_of_folder(folder: Path) -> str:
    shared = (Path(__file__).with_name(name) for name in ("jit.py", "simd.py", "constants.py"))
    return key_of_files(*shared, *sorted(folder.glob("*.py")))
