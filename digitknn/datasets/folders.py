"""Finding files in folders, and labelled pictures laid out as LABEL/FILE."""

import os
from collections.abc import Iterator
from pathlib import Path

from digitknn._utils.formats import PICTURE_SUFFIXES, TABLE_SUFFIXES, has_suffix
from digitknn.datasets.digits import MAX_LABEL
from digitknn.errors import InputError

SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILES


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In order of name, recursively. A link is followed, unless it leads back to a folder above."""
    above |= {folder.resolve()}
    for entry in sorted(os.scandir(folder), key=lambda entry: os.path.normcase(entry.name)):
        if is_hidden(entry.name):
            continue
        path = folder / entry.name
        # An entry knows its kind with no call to the system, but raises for a link in a loop.
        if not (path if entry.is_symlink() else entry).is_dir():
            yield path
        elif not any(each.is_relative_to(path.resolve()) for each in above):
            yield from visible_files(path, above)


def readable_files(folder: Path) -> Iterator[Path]:
    suffixes = PICTURE_SUFFIXES + TABLE_SUFFIXES
    return (path for path in visible_files(folder) if has_suffix(path.name, suffixes))


def label_of(path: Path, folder: Path, largest: int = MAX_LABEL) -> int:
    name, *rest = path.relative_to(folder).parts
    if not (rest and name.isdecimal() and int(name) <= largest):
        raise InputError(f"it is not in a folder named for its label, 0 to {largest}")
    return int(name)
