"""Reading many files and folders, where one bad file must not stop the rest."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from digitknn._utils.notices import say_once
from digitknn.datasets.conventions import check_alike
from digitknn.datasets.folders import readable_files
from digitknn.datasets.mnist import load_split
from digitknn.datasets.numbers import LabelledPage
from digitknn.datasets.strays import is_stray, without_strays
from digitknn.datasets.tables import is_table, read_table
from digitknn.errors import InputError, reason_for
from digitknn.preprocessing import Page
from digitknn.preprocessing.pages import count_pages
from digitknn.reading.readings import Reading
from digitknn.reading.writing import find_writing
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


_Content = Page | Tensor | InputError  # a picture's writing, a table's images, or why neither
_Loaded = tuple[Place, _Content]


def read_sources(
    recognizer: Recognizer,
    paths: Iterable[Path],
    single: bool = False,
    pattern: re.Pattern[str] | None = None,
    outputs: Collection[Path] = (),
) -> Iterator[Result]:
    """One result for each picture, page and table row, in order.

    `outputs` are files that an earlier run wrote, and that are not read if a folder holds them.
    """
    loaded = (each for path in paths for each in _load(path, recognizer, single, outputs))
    for batch in _in_batches(loaded):
        pages = [content for _, content in batch if isinstance(content, Page)]
        readings = iter(recognizer.read_pages(pages, pattern=pattern) if pages else [])
        for place, content in batch:
            if isinstance(content, Tensor):
                if pattern:
                    say_once(f"{place}: the pattern is for pictures, and does not apply to a table")
                for row, reading in enumerate(recognizer.read_prepared(content), 1):
                    yield Result(Place(place.source, row=row), reading)
            else:
                yield Result(place, next(readings) if isinstance(content, Page) else content)


def labelled_batches(
    pages: Iterable[LabelledPage],
) -> Iterator[list[tuple[LabelledPage, Page | InputError]]]:
    """Each labelled page with the writing on it, or with the reason why there is none."""
    return _in_batches((each, _writing_on(each)) for each in pages)


def are_few_pictures(paths: Iterable[Path], limit: int) -> bool:
    """Whether they hold no table of images, and at most `limit` pages."""
    n_pages = 0
    for path in paths:
        with contextlib.suppress(InputError, OSError):  # reading it will say what is wrong
            for file in readable_files(path) if path.is_dir() else [path]:
                n_pages += _count_pages(file)
                if n_pages > limit or (file.is_file() and is_table(file) and not is_stray(file)):
                    return False
    return True


def _count_pages(path: Path) -> int:
    try:
        return count_pages(path) if path.is_file() else 0
    except InputError:
        return 0


def _in_batches[Item: tuple[object, _Content]](loaded: Iterable[Item]) -> Iterator[list[Item]]:
    """A table ends its batch, since it may be large."""
    batch, n_bytes = [], 0
    for item in loaded:
        batch.append(item)
        if isinstance(content := item[1], Page):
            n_bytes += content.picture.size + 2 * content.ink.nbytes
        is_full = len(batch) == PICTURES_PER_BATCH or n_bytes >= BYTES_PER_BATCH
        if is_full or isinstance(content, Tensor):
            yield batch
            batch, n_bytes = [], 0
    if batch:
        yield batch


def _writing_on(labelled: LabelledPage) -> Page | InputError:
    try:
        picture = labelled.picture
        if isinstance(picture, Path) and labelled.page is None and count_pages(picture) > 1:
            raise InputError("the file has several pages: say which in a column 'page'")
        return find_writing(picture, False, labelled.page)
    except InputError as error:
        return _without_traceback(error)


def _without_traceback(error: InputError) -> InputError:
    """A batch would otherwise keep the arrays of every call that led to the error."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def _load(
    path: Path, recognizer: Recognizer, single: bool, outputs: Collection[Path]
) -> Iterator[_Loaded]:
    try:
        if path.is_dir():
            for file in _files_to_read(path, outputs):
                yield from _load(file, recognizer, single, outputs)
        elif path.exists() and not path.is_file():
            raise InputError("not a plain file")
        elif is_table(path):
            images = read_table(path).images
            check_alike(images, recognizer.train.images)
            yield Place(path), images
        else:
            check_for_pictures(recognizer)
            yield from _load_pages(path, single)
    except (InputError, OSError) as error:
        yield Place(path), InputError(reason_for(error))


def _files_to_read(folder: Path, outputs: Collection[Path]) -> list[Path]:
    names = {path.name: path.resolve() for path in outputs}
    files = [
        file
        for file in readable_files(folder)
        if file.name not in names or file.resolve() != names[file.name]
    ]
    if not (files := without_strays(files, folder)):
        raise InputError("the folder holds no pictures or tables")
    return files


def _load_pages(path: Path, single: bool) -> Iterator[_Loaded]:
    count = count_pages(path)
    for page in range(1, count + 1) if count > 1 else [None]:
        try:
            yield Place(path, page), find_writing(path, single, page)
        except InputError as error:
            yield Place(path, page), _without_traceback(error)


@functools.lru_cache(1)
def check_for_pictures(recognizer: Recognizer) -> None:
    """Pictures are prepared as MNIST's images were, so the references must be like those."""
    if not recognizer.uses_mnist:
        mnist = load_split("t10k").images
        check_alike(recognizer.train.images, mnist, ("the references", "MNIST"))
