"""Reading many files and folders, where one bad file must not stop the rest."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from digitknn.datasets.folders import readable_files
from digitknn.datasets.tables import is_table, read_table
from digitknn.errors import InputError, reason_for
from digitknn.preprocessing import Page, find_digits
from digitknn.recognition.readings import Reading
from digitknn.recognition.recognizer import Recognizer

# Pictures are searched together, but only so many: memory must not grow with a folder.
PICTURES_PER_BATCH = 128
BYTES_PER_BATCH = 32 << 20


class Result(NamedTuple):
    source: Path
    outcome: Reading | str  # a string is the reason for a failure
    row: int | None = None  # of a table, from 1


def read_sources(
    recognizer: Recognizer, paths: Iterable[Path], single: bool = False
) -> Iterator[Result]:
    """One result for each picture and each table row, in order."""
    waiting: list[tuple[Path, Page]] = []

    def flush() -> Iterator[Result]:
        readings = recognizer.read_pages([page for _, page in waiting]) if waiting else []
        yield from (
            Result(path, reading) for (path, _), reading in zip(waiting, readings, strict=True)
        )
        waiting.clear()

    for path, content in itertools.chain.from_iterable(_load(path, single) for path in paths):
        if isinstance(content, Page):
            waiting.append((path, content))
            held = sum(page.picture.size + page.ink.nbytes for _, page in waiting)
            if len(waiting) < PICTURES_PER_BATCH and held < BYTES_PER_BATCH:
                continue
        yield from flush()
        if isinstance(content, str):
            yield Result(path, content)
        elif isinstance(content, Tensor):
            readings = enumerate(recognizer.read_prepared(content), 1)
            yield from (Result(path, reading, row) for row, reading in readings)
    yield from flush()


def _load(path: Path, single: bool) -> Iterator[tuple[Path, Page | Tensor | str]]:
    try:
        if path.is_dir():
            files = readable_files(path)
            first = next(files, None)
            if first is None:
                raise InputError("the folder holds no pictures or tables")
            for file in itertools.chain([first], files):
                yield from _load(file, single)
        elif path.exists() and not path.is_file():
            raise InputError("not a plain file")
        else:
            yield path, read_table(path)[0] if is_table(path) else find_digits(path, single)
    except (InputError, OSError) as error:
        yield path, reason_for(error)
