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

from digitknn._utils.constants import SIDE
from digitknn._utils.files import write_atomically
from digitknn.datasets.digits import Digits
from digitknn.datasets.folders import label_of, visible_files
from digitknn.errors import InputError
from digitknn.preprocessing.prepared import load_prepared, save_prepared

log = logging.getLogger(__name__)
REMOVED = ".removed"


class Example(NamedTuple):
    key: str  # stands for the path wherever a path must not be trusted
    path: Path
    label: int
    image: np.ndarray


def default_folder() -> Path:
    return platformdirs.user_data_path("digitknn") / "examples"


def load_examples(folder: Path) -> Digits:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of examples")
    return Examples(folder).digits()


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
            try:
                status = path.stat()
                version = path, status.st_mtime_ns, status.st_size
            except OSError:  # a broken link, or removed just now
                version = path, 0, 0
            self._seen[version] = before.get(version) or self._read(path)
        return self._seen.keys() != before.keys()

    def add(self, image: np.ndarray, label: int) -> None:
        """Store a prepared image. Teaching the same one again corrects its label."""
        name = hashlib.sha256(image.tobytes()).hexdigest()[:16] + ".png"
        path = self.folder / str(label) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as file:
            save_prepared(image, file)
        for other in self.folder.glob(f"[0-9]/{name}"):
            if other != path:
                other.unlink()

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
        try:
            label, image = label_of(path, self.folder, largest=9), load_prepared(path)
        except InputError as error:
            name = path.relative_to(self.folder).as_posix()
            failure = InputError(f"skipped the example {name!r}: {error}")
            log.warning("%s", failure)
            return failure
        return Example(self._key(path), path, label, image)
