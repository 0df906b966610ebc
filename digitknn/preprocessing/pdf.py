"""A page of a PDF as a picture, with all that a viewer would show of it."""

import io
import math
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from digitknn.errors import InputError

DPI = 300
POINTS_PER_INCH = 72
# Some programs declare a page far smaller than the sheet was, so its size alone cannot be trusted.
MIN_PIXELS = 250_000  # of any page: as many as a drawing has
MAX_SCAN_PIXELS = 8_000_000  # a small page keeps its scan's pixels, up to nearly A4 at 300 dpi
MAX_PIXELS = 16_000_000  # a larger page is rendered more coarsely

JPEG_FILTERS = ("DCTDecode", "JPXDecode")  # JPEG and JPEG 2000
JPEG_END = b"\xff\xd9"
ZLIB_HEADER_BYTES = 2
ZLIB_FLUSH = b"\0\0\xff\xff"  # some programs stop after this, with all of the pixels written
INFLATE_BYTES = 16_384  # at a time, since they may grow a thousandfold
_NOT_THREAD_SAFE = threading.Lock()  # PDFium


@contextmanager
def open_pdf(stream: BinaryIO) -> Iterator[pypdfium2.PdfDocument]:
    with _NOT_THREAD_SAFE:
        try:
            document = pypdfium2.PdfDocument(stream)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise InputError("the PDF needs a password: save a copy without one") from error
            raise
        with closing(document):
            yield document


def render(document: pypdfium2.PdfDocument, index: int) -> Image.Image:
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:  # its pages only say "please wait"
        raise InputError("the PDF is an XFA form, which few programs show: print it to a new PDF")
    page = document[index]
    scans = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    for scan in scans:
        _check_whole(scan)
    bitmap = page.render(scale=_pixels_per_point(page, scans))
    _draw_form_fields(document, page, bitmap)
    image: Image.Image = bitmap.to_pil().copy()
    return image


def _pixels_per_point(page: pypdfium2.PdfPage, scans: list[pypdfium2.PdfImage]) -> float:
    area = math.prod(page.get_size())
    scanned = max((math.prod(scan.get_px_size()) for scan in scans), default=0)
    fewest = max(MIN_PIXELS, min(scanned, MAX_SCAN_PIXELS))
    return min(max(DPI / POINTS_PER_INCH, math.sqrt(fewest / area)), math.sqrt(MAX_PIXELS / area))


def _draw_form_fields(
    document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage, bitmap: pypdfium2.PdfBitmap
) -> None:
    """pypdfium2's `init_forms` would miss fields whose form was lost when PDFs were merged."""
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    raw.FORM_OnAfterLoadPage(page, form)
    raw.FPDF_FFLDraw(form, bitmap, page, 0, 0, bitmap.width, bitmap.height, 0, raw.FPDF_ANNOT)
    raw.FORM_OnBeforeClosePage(page, form)
    raw.FPDFDOC_ExitFormFillEnvironment(form)


def _check_whole(scan: pypdfium2.PdfImage) -> None:
    """PDFium draws as much as there is of a picture, and says nothing of the rest."""
    filters = scan.get_filters()
    if filters and filters[-1] in JPEG_FILTERS:
        is_whole = _is_whole_jpeg(bytes(scan.get_data(decode_simple=True)))
    else:
        is_whole = filters != ["FlateDecode"] or _is_whole_zlib(bytes(scan.get_data()))
    if not is_whole:
        raise InputError("a picture in the PDF is damaged or cut short")


def _is_whole_jpeg(data: bytes) -> bool:
    if data.rstrip().endswith(JPEG_END):
        return True
    try:  # cameras put more after the end, so only decoding can tell
        Image.open(io.BytesIO(data), formats=("JPEG", "JPEG2000")).load()
    except OSError:
        return False
    return True


def _is_whole_zlib(data: bytes) -> bool:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)  # without the checksum, which many leave out
    for start in range(ZLIB_HEADER_BYTES, len(data), INFLATE_BYTES):
        inflater.decompress(data[start : start + INFLATE_BYTES])
    return inflater.eof or data.rstrip().endswith(ZLIB_FLUSH)
