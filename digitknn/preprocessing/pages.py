"""Opening a picture's file, and choosing one of its pages."""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from digitknn._utils.formats import PDF_MAGIC, PICTURE_FORMATS, describe_unknown
from digitknn.errors import InputError

if TYPE_CHECKING:
    import pypdfium2

File = str | os.PathLike[str] | bytes

MAX_PAGES = 1000
PDF_DPI = 300
MAX_PDF_PIXELS = 16_000_000  # a larger page is rendered more coarsely
_NOT_THREAD_SAFE = threading.Lock()  # PDFium, and Pillow's limit on pixels


def count_pages(file: File) -> int:
    with _reading(file) as stream:
        if _is_pdf(stream):
            with _pdf(stream) as document:
                return _within_limit(len(document))
        with _open_image(stream) as image:
            return len(_frames(image))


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
            with _pdf(stream) as document:
                image = _render(document[choose_page(page, _within_limit(len(document)))])
            yield image
        else:
            with _open_image(stream) as image:
                frames = _frames(image)
                image.seek(frames[choose_page(page, len(frames))])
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
    start = stream.read(1024)
    stream.seek(0)
    return start


def _is_pdf(stream: BinaryIO) -> bool:
    return _start(stream).lstrip().startswith(PDF_MAGIC)


@contextmanager
def _pdf(stream: BinaryIO) -> Iterator["pypdfium2.PdfDocument"]:
    import pypdfium2

    with _NOT_THREAD_SAFE:
        try:
            document = pypdfium2.PdfDocument(stream)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise InputError("the PDF needs a password: save a copy without one") from error
            raise
        try:
            yield document
        finally:
            document.close()


def _render(page: "pypdfium2.PdfPage") -> Image.Image:
    width, height = page.get_size()  # in points, which are 72 to the inch
    scale = min(PDF_DPI / 72, (MAX_PDF_PIXELS / (width * height)) ** 0.5)
    image: Image.Image = page.render(scale=scale).to_pil().copy()
    return image


def _open_image(stream: BinaryIO) -> Image.Image:
    def attempt(*formats: str) -> Image.Image:
        # Pillow's own limit is below a 200 MP photo, and it can be lifted only globally.
        with _NOT_THREAD_SAFE, warnings.catch_warnings(action="ignore"):
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                return Image.open(stream, formats=formats)
            finally:
                Image.MAX_IMAGE_PIXELS = limit

    try:
        return attempt(*(name for name in PICTURE_FORMATS if name != "HEIF"))
    except UnidentifiedImageError:
        import pillow_heif  # slow to load, so only now

        pillow_heif.register_heif_opener()
    try:
        return attempt("HEIF")
    except UnidentifiedImageError:
        raise InputError(describe_unknown(_start(stream))) from None


def _frames(image: Image.Image) -> list[int]:
    """Only a TIFF has pages. Other files' further frames are depth maps, previews or animation."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return [image.tell()]
    frames = []
    for number, _ in enumerate(ImageSequence.Iterator(image)):
        _within_limit(number + 1)
        if not image.tag_v2.get(254, 0) & 0b1101:  # its subfile type: no thumbnail, mask or depth
            frames.append(number)
    return frames or [0]


def _within_limit(count: int) -> int:
    if count > MAX_PAGES:
        raise InputError(f"the file has more than the limit of {MAX_PAGES:,} pages")
    return count
