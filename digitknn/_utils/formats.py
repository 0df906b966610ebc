"""The file formats that digitknn reads, each named once."""

import codecs
import re

# Pillow's name for a format, and its suffixes.
PICTURE_FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "HEIF": (".heic", ".heif"),
    "AVIF": (".avif",),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".pgm", ".ppm", ".pbm"),
}
PICTURE_SUFFIXES = (*(suffix for each in PICTURE_FORMATS.values() for suffix in each), ".pdf")
PDF_MAGIC = b"%PDF-"
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".npy", ".npz", ".zip", ".parquet", "3-ubyte")

# What people give us by mistake, by how a file starts.
OTHER_FORMATS = {
    rb"\s*<(\?xml.*)?(svg|!doctype svg)": "an SVG drawing: save it as a PNG",
    rb"\s*<(\?xml.*)?(!doctype html|html|head|body|!--)": "an HTML page, perhaps a failed download",
    rb"\s*<\w|<\?xml": "an XML or HTML document, perhaps a failed download",
    rb"version https://git-lfs": "a Git LFS pointer: fetch the file that it stands for",
    rb"\s*[\[{]": "JSON, which digitknn does not read",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code and is never loaded",
    rb"\x89HDF": "HDF5, which digitknn does not read: save the arrays as .npz",
    rb"MATLAB": "a MATLAB file, which digitknn does not read: save the arrays as .npz",
    rb"ARROW1|FEA1|\xff{4}": "an Arrow file, which digitknn does not read: save it as Parquet",
    rb"(%[^\n]*\n|\s)*@relation": "an ARFF table, which digitknn does not read: save it as CSV",
    rb"\xd0\xcf\x11\xe0": "an old Excel or Word file: save the table as CSV",
    rb"%!PS": "PostScript: save it as a PDF",
    rb"SQLite format": "an SQLite database: save the table as CSV",
    rb"BZh": "a bzip2 archive: unpack it first",
    rb"\xfd7zXZ": "an xz archive: unpack it first",
    rb"7z\xbc\xaf": "a 7z archive: unpack it first",
    rb"Rar!": "a RAR archive: unpack it first",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive: unpack it first",
    rb".{257}ustar": "a tar archive: unpack it first",
    rb"\x1f\x8b": "a gzip archive: unpack it first",
    rb"PK\x03\x04": "a zip archive: unpack it first",
    rb"\Z": "empty",
}


def has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    """In any case, and gzipped or not."""
    return name.lower().removesuffix(".gz").endswith(suffixes)


def starts_like_formula(cell: str) -> bool:
    """A spreadsheet would run such a cell of a CSV, unless an apostrophe stands before it."""
    return cell.lstrip().startswith(("=", "+", "-", "@"))


def name_other_format(start: bytes) -> str | None:
    """What a file is, from its first kilobyte, if it is one that we know and do not read."""
    start = start.removeprefix(codecs.BOM_UTF8)
    for pattern, what in OTHER_FORMATS.items():
        if re.match(pattern, start, re.DOTALL | re.IGNORECASE):
            return f"the file is {what}"
    return None


def describe_unknown(start: bytes) -> str:
    if re.fullmatch(rb"[\s -~]+", start) and not name_other_format(start):
        return "the file is plain text, and not a table of images"
    return (
        name_other_format(start)
        or "the file is damaged, or in a format that digitknn does not read"
    )
