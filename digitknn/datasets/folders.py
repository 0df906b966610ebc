"""Finding files in folders, and labelled pictures laid out as LABEL/FILE."""

from collections.abc import Iterator
from pathlib import Path

from digitknn._utils.formats import PICTURE_SUFFIXES, TABLE_SUFFIXES, has_suffix
from digitknn.datasets.digits import MAX_LABEL
from digitknn.errors import InputError

SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def visible_files(folder: Path) -> Iterator[Path]:
    """In order of name, recursively. Hidden files, and links to folders, are left out."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in SYSTEM_FILES:
            continue
        if not path.is_dir():
            yield path
        elif not path.is_symlink():
            yield from visible_files(path)


def readable_files(folder: Path) -> Iterator[Path]:
    suffixes = PICTURE_SUFFIXES + TABLE_SUFFIXES
    return (path for path in visible_files(folder) if has_suffix(path.name, suffixes))


def label_of(path: Path, folder: Path, largest: int = MAX_LABEL) -> int:
    name, *rest = path.relative_to(folder).parts
    if not (rest and name.isdecimal() and int(name) <= largest):
        raise InputError(f"it is not in a folder named for its label, 0 to {largest}")
    return int(name)
