"""The digits that a person has taught: a folder of LABEL/FILE pictures."""

import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
import torch

from digitknn import preprocessing
from digitknn._utils.cache import cached, key_of_files
from digitknn._utils.constants import SIDE
from digitknn._utils.files import remove_partial_files, write_atomically, write_one_of_many
from digitknn.datasets.digits import Digits
from digitknn.datasets.folders import label_of, visible_files
from digitknn.errors import InputError
from digitknn.preprocessing.prepared import load_prepared, save_prepared

log = logging.getLogger(__name__)
REMOVED = ".removed"
DIGITS = range(10)
CACHED = np.dtype([("is_usable", bool), ("label", np.uint8), ("image", np.uint8, (SIDE, SIDE))])


class Example(NamedTuple):
    key: str  # stands for the path wherever a path must not be trusted
    path: Path
    label: int
    image: np.ndarray


def default_folder() -> Path:
    return platformdirs.user_data_path("digitknn") / "examples"


def load_examples(folder: Path) -> Digits:
    """Decoding thousands of files takes longer than reading a page, so the result is cached."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of examples")
    paths = list(visible_files(folder))

    def read_all() -> np.ndarray:
        records = np.zeros(len(paths), CACHED)
        for n, path in enumerate(paths):
            if not isinstance(read := _read(path, folder), InputError):
                records[n] = True, *read
        return records.view(np.uint8)

    versions = [(os.fspath(path), *_version(path)) for path in paths]
    code = key_of_files(Path(__file__), *sorted(Path(preprocessing.__file__).parent.glob("*.py")))
    key = hashlib.sha256(ascii([folder.resolve(), versions, code]).encode()).hexdigest()[:32]
    records = cached("examples", key, read_all).view(CACHED)
    for n in np.flatnonzero(~records["is_usable"]):  # each is tried again, to say what is wrong
        if isinstance(read := _read(paths[n], folder), InputError):
            log.warning("%s", read)
        else:
            records[n] = True, *read
    usable = records[records["is_usable"]]
    return Digits(usable["image"].copy(), usable["label"].astype(np.int64))


class ExampleWriter:
    """Adds many examples to a folder, without opening those that are there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for digit in DIGITS:
            remove_partial_files(folder / str(digit))
        self._removed = {(path.parent.name, path.name) for path in folder.glob(f"{REMOVED}/*/*")}

    def add(self, image: np.ndarray, label: int) -> bool:
        """Whether it was stored: not if it is there already, or if a person has removed it."""
        path = _path_for(image, label, self.folder)
        is_there = path.exists() and path.stat().st_size > 0  # a power cut can leave it empty
        is_new = not is_there and (str(label), path.name) not in self._removed
        if is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_one_of_many(path) as file:
                save_prepared(image, file)
        if is_new or is_there:
            _unlink_other_labels(path)
        return is_new


class Examples:
    """The folder as it was at the last `refresh`. Not for use by several threads at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: dict[tuple[Path, int, int], Example | InputError] = {}
        self.removed: dict[str, Example] = {}  # by key; those that this object removed
        self.refresh()

    @property
    def usable(self) -> list[Example]:
        return [entry for entry in self._seen.values() if isinstance(entry, Example)]

    @property
    def skipped(self) -> list[str]:
        return [str(entry) for entry in self._seen.values() if isinstance(entry, InputError)]

    def digits(self) -> Digits:
        usable = self.usable
        images = np.array([example.image for example in usable], np.uint8).reshape(-1, SIDE, SIDE)
        labels = torch.tensor([example.label for example in usable], dtype=torch.int64)
        return Digits(torch.from_numpy(images), labels)

    def refresh(self) -> bool:
        """Read the files that are new or changed, and say whether anything was."""
        before, self._seen = self._seen, {}
        for path in visible_files(self.folder) if self.folder.is_dir() else ():
            version = path, *_version(path)
            self._seen[version] = before.get(version) or self._read(path)
        return self._seen.keys() != before.keys()

    def add(self, image: np.ndarray, label: int) -> None:
        """Store a prepared image. Teaching the same one again corrects its label."""
        path = _path_for(image, label, self.folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            save_prepared(image, file)
        _unlink_other_labels(path)

    def relabel(self, key: str, label: int) -> str:
        """Like `remove` and `restore`, this moves the file and returns its new key."""
        example = self._find(key, self.usable)
        return key if label == example.label else self._move(example, self.folder / str(label)).key

    def remove(self, key: str) -> str:
        """It goes to a hidden folder, since it may be the only copy of someone's photo."""
        example = self._find(key, self.usable)
        moved = self._move(example, self.folder / REMOVED / str(example.label))
        self.removed[moved.key] = moved
        return moved.key

    def restore(self, key: str) -> str:
        example = self._find(key, self.removed.values())
        moved = self._move(example, self.folder / str(example.label))
        del self.removed[key]
        return moved.key

    def _find(self, key: str, examples: Iterable[Example]) -> Example:
        for example in examples:
            if example.key == key:
                return example
        raise InputError("there is no such example")

    def _move(self, example: Example, folder: Path) -> Example:
        folder.mkdir(parents=True, exist_ok=True)
        numbered = (
            example.path.with_stem(f"{example.path.stem}-{n}").name for n in itertools.count(2)
        )
        paths = (folder / name for name in itertools.chain([example.path.name], numbered))
        path = next(path for path in paths if not os.path.lexists(path))
        shutil.move(example.path, path)
        return example._replace(key=self._key(path), path=path)

    def _key(self, path: Path) -> str:
        return hashlib.sha256(os.fsencode(path.relative_to(self.folder))).hexdigest()[:16]

    def _read(self, path: Path) -> Example | InputError:
        if isinstance(read := _read(path, self.folder), InputError):
            log.warning("%s", read)
            return read
        return Example(self._key(path), path, *read)


def _read(path: Path, folder: Path) -> tuple[int, np.ndarray] | InputError:
    """Its label and its image."""
    try:
        return label_of(path, folder, largest=max(DIGITS)), load_prepared(path)
    except InputError as error:
        return InputError(f"skipped the example {path.relative_to(folder).as_posix()!r}: {error}")


def _version(path: Path) -> tuple[int, int]:
    """It changes when the file does."""
    try:
        status = path.stat()
    except OSError:  # a broken link, or removed just now
        return 0, 0
    return status.st_mtime_ns, status.st_size


def _path_for(image: np.ndarray, label: int, folder: Path) -> Path:
    """An example is named for its pixels, so that the same one is never stored twice."""
    return folder / str(label) / f"{hashlib.sha256(image.tobytes()).hexdigest()[:16]}.png"


def _unlink_other_labels(path: Path) -> None:
    for digit in map(str, DIGITS):
        if digit != path.parent.name:
            (path.parent.parent / digit / path.name).unlink(missing_ok=True)
