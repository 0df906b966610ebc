"""Finding a set of images, and its labels, in a zip archive. A .npz file is one too."""

import math
import re
import zipfile
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from digitknn._utils.constants import PIXELS
from digitknn._utils.formats import PICTURE_SUFFIXES, has_suffix
from digitknn.datasets.arrays import is_array, read_array, shape_of
from digitknn.datasets.folders import is_hidden
from digitknn.datasets.parquet import PARQUET_MAGIC
from digitknn.datasets.spreadsheet import Spreadsheet
from digitknn.datasets.streams import read_start
from digitknn.errors import InputError

Split = Literal["train", "test"]

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
MAX_MEMBERS = 100
SPLIT_NAMES = {"train": "train", "test": "(?<![a-z]{2})test|t10k", "valid": "(?<![a-z]{2})val"}
LABEL_NAME = re.compile(r"label|target|class|(\b|[_\d]|train|test|val)ys?(\b|[_\d]|tr|te|val)")
OTHER_LABEL_NAME = re.compile(r"digit|categor|answer|truth|lbl")
LABEL_FOLDER = re.compile(r"(label|target)s?/")
ID_NAME = re.compile(r"(\b|_)(ids?|ind(ex|ices))(\b|_)")
NO_NAME = re.compile(r"arr_\d+")  # as np.savez stores an array that is given without one
N_DIGITS = 10
PROSE_LINES = 5  # in a file's first kilobyte; one row of pixels is longer than all of that
# Other formats that are zip archives, by a member that they have.
DISGUISED = {
    "workbook.xml": "an Excel workbook: save the table as CSV",
    "[Content_Types].xml": "an Office document, which digitknn does not read",
    "mimetype": "an OpenDocument file: save the table as CSV",
    "data.pkl": "saved by torch, which could run code: save the arrays as .npz",
}


def visible_members(archive: zipfile.ZipFile) -> list[zipfile.Path]:
    names = [PurePosixPath(each.filename) for each in archive.infolist() if not each.is_dir()]
    names = [name for name in names if not any(map(is_hidden, name.parts))]
    for member, what in DISGUISED.items():
        if any(name.name == member for name in names):
            raise InputError(f"the file is {what}")
    if any(each.flag_bits & 1 for each in archive.infolist()):
        raise InputError("the archive needs a password: unpack it first")
    members = [name for name in names if not has_suffix(name.name, PICTURE_SUFFIXES)]
    if len(members) < len(names) / 2:
        raise InputError("the archive holds pictures: unpack it, and give the folder")
    if not 0 < len(members) <= MAX_MEMBERS:
        raise InputError(f"the archive holds {len(members):,} files, not 1 to {MAX_MEMBERS}")
    return [zipfile.Path(archive, str(name)) for name in members]


def find_images(members: list[zipfile.Path], split: Split | None) -> zipfile.Path:
    """The only set, or else the one that is named for `split`."""
    if len(members) == 1:
        return members[0]
    sets, problems = [], []
    for member in members:
        try:
            sets.append(_checked(member))
        except InputError as error:
            problems.append(f"{member.at}: {error}")
            # Another set must not stand in for a damaged one.
            if split and _split_of(member) == split and _is_like_images(member):
                raise InputError(problems[-1]) from error
    if not sets:
        raise InputError(f"the archive holds no set of images ({'; '.join(problems[:3])})")
    named = [each for each in sets if len(sets) == 1 or (split and _split_of(each) == split)]
    if len(named) != 1:
        raise InputError(
            f"the archive holds several sets ({_listed(sets)}): unpack the one you mean"
        )
    return named[0]


def find_labels(members: list[zipfile.Path], images: zipfile.Path) -> zipfile.Path | None:
    """The array with an entry for each of an array of images, and a name that says so."""
    count, split = shape_of(images)[0], _split_of(images)
    fitting = [
        each for each in members if each.at != images.at and _length_as_labels(each) == count
    ]
    fitting = [each for each in fitting if not split or _split_of(each) in (split, None)]
    # Ids, writers and weights have an entry for each image too.
    for is_labels in (_is_named_labels, _may_be_labels):
        found = list(filter(is_labels, fitting))
        if len(found) > 1:
            raise InputError(f"the labels may be any of {_listed(found)}: name just one 'labels'")
        if found:
            return found[0]
    if fitting:
        raise InputError(
            f"there are no labels, only {_listed(fitting)}: the array of labels is named 'labels'"
        )
    return None


def _is_named_labels(member: zipfile.Path) -> bool:
    return bool(LABEL_NAME.search(member.stem.lower()))


def _may_be_labels(member: zipfile.Path) -> bool:
    """By a looser name or its folder's; or, without a name, by values that repeat."""
    name = member.stem.lower()
    if NO_NAME.fullmatch(name):
        values = read_array(member)
        return len(values) <= N_DIGITS or len(np.unique(values)) < len(values)
    is_named = OTHER_LABEL_NAME.search(name) or LABEL_FOLDER.search(member.at.lower())
    return bool(is_named) and not ID_NAME.search(name)


def _checked(member: zipfile.Path) -> zipfile.Path:
    start = read_start(member)
    if is_array(start):
        if math.prod((shape := shape_of(member))[1:]) != PIXELS:
            raise InputError(f"an array of shape {shape} is not 28×28 images")
    elif not start.startswith(PARQUET_MAGIC):
        Spreadsheet(member)
    return member


def _is_like_images(member: zipfile.Path) -> bool:
    is_labels = _is_named_labels(member) or _length_as_labels(member)
    return not is_labels and read_start(member).count(b"\n") < PROSE_LINES


def _length_as_labels(member: zipfile.Path) -> int | None:
    try:
        count, *row = shape_of(member)
    except InputError:
        return None
    return count if len(row) <= 1 and row != [PIXELS] else None


def _split_of(member: zipfile.Path) -> str | None:
    for name in (member.name.lower(), member.at.lower()):
        found = [split for split, pattern in SPLIT_NAMES.items() if re.search(pattern, name)]
        if len(found) == 1:
            return found[0]
    return None


def _listed(members: list[zipfile.Path]) -> str:
    return ", ".join(member.at for member in members)
