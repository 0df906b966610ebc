"""Opening a picture's file, and choosing one of its pages."""

import functools
import importlib.util
import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from digitknn._utils.formats import PDF_MAGIC, PICTURE_FORMATS, describe_unknown
from digitknn.errors import InputError

File = str | os.PathLike[str] | bytes

MAX_PAGES = 1000
START_BYTES = 1024  # enough to tell a file's format
NOT_A_PAGE = 0b1101  # the bits of a TIFF's subfile type for a thumbnail, a mask and a depth map
BIG_TIFF = 43  # the version in the header of a TIFF whose offsets have 8 bytes, not 4
TIFFS_REMEMBERED = 4  # a batch reads one file at a time, and the page serves few at once
HAS_AVIF = importlib.util.find_spec("PIL._avif") is not None  # from Pillow 11.3
AVIF_BRAND = b"ftypavi"
PILLOWS_FORMATS = [f for f in PICTURE_FORMATS if f != "HEIF" and (f != "AVIF" or HAS_AVIF)]
_PIXEL_LIMIT_LOCK = threading.Lock()


def count_pages(file: File) -> int:
    with _reading(file) as stream:
        if _is_pdf(stream):
            from digitknn.preprocessing.pdf import open_pdf

            with open_pdf(stream) as document:
                return _within_limit(len(document))
        with _open_image(stream) as image:
            return len(_page_offsets(file)) if _has_pages(image) else 1


def is_picture(file: File) -> bool:
    try:
        return count_pages(file) > 0
    except InputError:
        return False


@contextmanager
def open_page(file: File, page: int | None) -> Iterator[Image.Image]:
    """`page` counts from 1, and may be left out only if there is one."""
    with _reading(file) as stream:
        if _is_pdf(stream):
            from digitknn.preprocessing.pdf import open_pdf, render

            with open_pdf(stream) as document:
                image = render(document, choose_page(page, _within_limit(len(document))))
        elif _has_pages(image := _open_image(stream)):
            offsets = _page_offsets(file)
            image = _open_image(_TiffStartingAt(stream, offsets[choose_page(page, len(offsets))]))
        else:
            choose_page(page, 1)
        with image:
            yield image


def choose_page(page: int | None, count: int) -> int:
    """Its index."""
    if page is None and count > 1:
        raise InputError(f"the file has {count} pages: choose one, as in read(file, page=1)")
    if page is not None and page not in range(1, count + 1):
        raise InputError(f"there is no page {page!r}: the pages are 1 to {count}")
    return 0 if page is None else int(page) - 1


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decoder has its own ways to fail
        reason = getattr(error, "strerror", None)
        raise InputError(reason or f"the picture is damaged or cut short ({error})") from error


@contextmanager
def _reading(file: File) -> Iterator[BinaryIO]:
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is turned.
    with (
        as_input_error(),
        io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream,
    ):
        yield stream


def _start(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(START_BYTES)
    stream.seek(0)
    return start


def _is_pdf(stream: BinaryIO) -> bool:
    return _start(stream).lstrip().startswith(PDF_MAGIC)


def _open_image(stream: Any) -> Image.Image:
    def attempt(*formats: str) -> Image.Image:
        # Pillow's own limit is below a 200 MP photo, and it can be lifted only globally.
        with _PIXEL_LIMIT_LOCK, warnings.catch_warnings(action="ignore"):
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                return Image.open(stream, formats=formats)
            finally:
                Image.MAX_IMAGE_PIXELS = limit

    if not HAS_AVIF and _start(stream).startswith(AVIF_BRAND, 4):
        raise InputError("an AVIF picture needs Pillow 11.3 or later: pip install --upgrade pillow")
    try:
        return attempt(*PILLOWS_FORMATS)
    except UnidentifiedImageError:
        import pillow_heif  # slow to load, so only now

        pillow_heif.register_heif_opener()
    try:
        return attempt("HEIF")
    except UnidentifiedImageError:
        raise InputError(describe_unknown(_start(stream))) from None


def _has_pages(image: Image.Image) -> bool:
    """Only a TIFF may. Other files' further frames are depth maps, previews or animation."""
    return isinstance(image, TiffImagePlugin.TiffImageFile) and image.is_animated


def _page_offsets(file: File) -> list[int]:
    """Where each page of a TIFF starts. Each points only to the next, so they are walked once."""
    if isinstance(file, bytes):
        return _walk_pages(file, version=())
    status = Path(file).stat()
    return _walk_pages(Path(file), (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(TIFFS_REMEMBERED)
def _walk_pages(file: File, version: tuple[int, ...]) -> list[int]:
    """`version` changes when the file does, so that it is walked again."""
    offsets = []
    with _reading(file) as stream, _open_image(stream) as image:
        assert isinstance(image, TiffImagePlugin.TiffImageFile)
        first = image.tag_v2.offset
        for count, _ in enumerate(ImageSequence.Iterator(image), 1):
            _within_limit(count)
            if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & NOT_A_PAGE:
                offsets.append(image.tag_v2.offset)
    return offsets or [first]


class _TiffStartingAt:
    """A TIFF's stream whose header names another page as the first, so that none is walked past."""

    def __init__(self, stream: BinaryIO, offset: int) -> None:
        start = _start(stream)
        size = 8 if BIG_TIFF in start[2:4] else 4  # of an offset, and of what comes before it
        pointer = offset.to_bytes(size, "little" if start.startswith(b"II") else "big")
        self.stream, self.header = stream, start[:size] + pointer

    def read(self, size: int = -1) -> bytes:
        header = self.header[self.stream.tell() :]
        data = self.stream.read(size)
        return header[: len(data)] + data[len(header) :]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _within_limit(count: int) -> int:
    if count > MAX_PAGES:
        raise InputError(f"the file has more than the limit of {MAX_PAGES:,} pages")
    return count
