"""Reading many files and folders, where one bad file must not stop the rest."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from digitknn.datasets.conventions import check_alike
from digitknn.datasets.folders import readable_files
from digitknn.datasets.mnist import load_split
from digitknn.datasets.tables import is_table, read_table
from digitknn.errors import InputError, reason_for
from digitknn.preprocessing import Page, find_writing
from digitknn.preprocessing.pages import count_pages
from digitknn.reading.readings import Reading
from digitknn.recognizer import Recognizer

# Pictures are searched together, but only so many: memory must not grow with a folder.
PICTURES_PER_BATCH = 128
BYTES_PER_BATCH = 32 << 20


class Place(NamedTuple):
    source: Path
    page: int | None = None  # from 1, in a file of several
    row: int | None = None  # of a table, from 1

    def __str__(self) -> str:
        within = f", page {self.page}" if self.page else f", row {self.row}" if self.row else ""
        return f"{self.source}{within}"


class Result(NamedTuple):
    place: Place
    outcome: Reading | InputError


_Loaded = tuple[Place, Page | Tensor | InputError]


def read_sources(
    recognizer: Recognizer, paths: Iterable[Path], single: bool = False
) -> Iterator[Result]:
    """One result for each picture, page and table row, in order."""
    waiting: list[tuple[Place, Page]] = []

    def flush() -> Iterator[Result]:
        readings = recognizer.read_pages([page for _, page in waiting]) if waiting else []
        yield from map(Result, (place for place, _ in waiting), readings)
        waiting.clear()

    for place, content in (each for path in paths for each in _load(path, recognizer, single)):
        if isinstance(content, Page):
            waiting.append((place, content))
            held = sum(page.picture.size + 2 * page.ink.nbytes for _, page in waiting)
            if len(waiting) < PICTURES_PER_BATCH and held < BYTES_PER_BATCH:
                continue
        yield from flush()
        if isinstance(content, InputError):
            yield Result(place, content)
        elif isinstance(content, Tensor):
            for row, reading in enumerate(recognizer.read_prepared(content), 1):
                yield Result(Place(place.source, row=row), reading)
    yield from flush()


def _load(path: Path, recognizer: Recognizer, single: bool) -> Iterator[_Loaded]:
    try:
        if path.is_dir():
            files = readable_files(path)
            first = next(files, None)
            if first is None:
                raise InputError("the folder holds no pictures or tables")
            for file in itertools.chain([first], files):
                yield from _load(file, recognizer, single)
        elif path.exists() and not path.is_file():
            raise InputError("not a plain file")
        elif is_table(path):
            images = read_table(path).images
            check_alike(images, recognizer.train.images)
            yield Place(path), images
        else:
            if not recognizer.uses_mnist:
                _check_for_pictures(recognizer)
            yield from _load_pages(path, single)
    except (InputError, OSError) as error:
        yield Place(path), InputError(reason_for(error))


def _load_pages(path: Path, single: bool) -> Iterator[_Loaded]:
    count = count_pages(path)
    for page in range(1, count + 1) if count > 1 else [None]:
        try:
            yield Place(path, page), find_writing(path, single, page)
        except InputError as error:
            yield Place(path, page), error


@functools.lru_cache(1)
def _check_for_pictures(recognizer: Recognizer) -> None:
    """Pictures are prepared as MNIST's images were, so the references must be like those."""
    check_alike(recognizer.train.images, load_split("t10k").images, ("the references", "MNIST"))
