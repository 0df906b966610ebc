"""Notes, lists and labels that lie in a folder of pictures, and are passed over."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from digitknn._utils.constants import PIXELS
from digitknn._utils.formats import PICTURE_SUFFIXES, has_suffix, name_other_format
from digitknn.datasets.arrays import is_array, shape_of
from digitknn.datasets.streams import open_unpacked
from digitknn.errors import InputError

DOCUMENT_SUFFIXES = (".md", ".html", ".htm", ".json", ".jsonl", ".xml")
BYTES_LOOKED_AT = 65_536  # a title and several rows of pixels
# A line with so many numbers may be an image, if only of 8×8 pixels or cut short.
FEWEST_PIXELS = 64
NUMBERED_CELL = re.compile(rb"\d\"?[\t ,;|]")
NOT_IN_TEXT = re.compile(rb"[\x01-\x08\x0e-\x19]")
MAX_NAMED = 5


def is_stray(path: Path) -> bool:
    """Whether it plainly holds no images. Whatever may be damaged images is no stray."""
    if has_suffix(path.name, PICTURE_SUFFIXES) or not path.is_file():
        return False
    if has_suffix(path.name, DOCUMENT_SUFFIXES):
        return True
    try:
        with open_unpacked(path) as stream:
            start = stream.read(BYTES_LOOKED_AT)
        if is_array(start):
            return len(shape := shape_of(path)) == 1 and shape != (PIXELS,)  # labels
    except (InputError, OSError):
        return False
    text = start.replace(b"\0", b"")  # UTF-16 and a file that was zeroed are full of these
    if not has_suffix(path.name, (".txt",)) and name_other_format(text[:1024]):
        return False  # such as a drawing, or a failed download in the place of a table
    is_wide = any(len(NUMBERED_CELL.findall(line)) >= FEWEST_PIXELS for line in text.splitlines())
    return not is_wide and not NOT_IN_TEXT.search(text)


def without_strays(files: Sequence[Path], folder: Path) -> list[Path]:
    """One line in the log names those that are left out."""
    strays = dict.fromkeys(filter(is_stray, files))
    if 0 < len(strays) < len(files):  # else the caller says that there is nothing to read
        names = ", ".join(str(path.relative_to(folder)) for path in list(strays)[:MAX_NAMED])
        more = f" and {len(strays) - MAX_NAMED:,} more" if len(strays) > MAX_NAMED else ""
        logging.getLogger("digitknn").warning(
            "%s: passed over what holds no images: %s%s", folder, names, more
        )
    return [path for path in files if path not in strays]
