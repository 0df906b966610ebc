"""Files of prepared 28×28 images: CSV or TSV, IDX, .npy, Parquet, and archives of those."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.constants import PIXELS, SIDE
from digitknn._utils.formats import TEXT_SUFFIXES, describe_unknown, has_suffix, name_other_format
from digitknn.datasets import archives
from digitknn.datasets.arrays import is_array, read_array, read_blocks, shape_of
from digitknn.datasets.digits import FAINTEST_PEAK, as_images
from digitknn.datasets.parquet import PARQUET_MAGIC, read_parquet
from digitknn.datasets.spreadsheet import Spreadsheet
from digitknn.datasets.streams import GZIP_MAGIC, File, check_size, read_start, unpacking
from digitknn.errors import InputError


class Table(NamedTuple):
    images: Tensor
    labels: np.ndarray | None


def is_table(path: Path) -> bool:
    """Anything else is taken for a picture."""
    with path.open("rb") as file:
        start = file.read(8)
    is_packed = start.startswith((GZIP_MAGIC, PARQUET_MAGIC, *archives.ZIP_MAGIC))
    return is_packed or is_array(start) or has_suffix(path.name, TEXT_SUFFIXES)


def holds_images(path: Path) -> bool:
    """By its first lines alone."""
    try:
        start = read_start(path)
        is_binary = is_array(start) or start.startswith((PARQUET_MAGIC, *archives.ZIP_MAGIC))
        return is_binary or (Spreadsheet(path).width >= PIXELS and not name_other_format(start))
    except InputError:
        return False


def read_table(path: Path, split: archives.Split | None = None) -> Table:
    """With a `split`, the labels are read too, and an archive of several sets gives that one."""
    check_size(path.stat().st_size)
    start, labelled = read_start(path), split is not None
    if not start.startswith(archives.ZIP_MAGIC):
        table = _read(path, labelled)
        return Table(table.images, _labels_beside(path)) if labelled and is_array(start) else table
    with unpacking(), zipfile.ZipFile(path) as archive:
        members = archives.visible_members(archive)
        member = archives.find_images(members, split)
        table = _read(member, labelled)
        if labelled and is_array(read_start(member)):
            labels = archives.find_labels(members, member)
            return Table(table.images, read_array(labels) if labels else None)
        return table


def _read(file: File, labelled: bool) -> Table:
    start = read_start(file)
    if is_array(start):
        if len(shape := shape_of(file)) == 1 and shape != (PIXELS,):
            raise InputError("this array holds labels, not images")
        return _gather((block, None) for block in read_blocks(file))
    if start.startswith(PARQUET_MAGIC):
        return _gather(read_parquet(file, labelled))
    try:
        spreadsheet = Spreadsheet(file)
    except InputError as error:
        is_text = has_suffix(file.name, TEXT_SUFFIXES)
        other = name_other_format(start) if is_text else describe_unknown(start)
        raise InputError(other or str(error)) from error
    return _gather(spreadsheet.blocks(labelled))


def _gather(blocks: Iterable[tuple[np.ndarray, np.ndarray | None]]) -> Table:
    pixels, labels = bytearray(), []  # it grows in place, where joining blocks would need a copy
    for values, own_labels in blocks:
        pixels += as_images(values).contiguous().numpy().data
        if own_labels is not None:
            labels.append(own_labels)
    if not pixels:
        raise InputError("the table has no rows")
    images = torch.frombuffer(pixels, dtype=torch.uint8).view(-1, SIDE, SIDE)
    if 0 < (highest := int(images.max())) < FAINTEST_PEAK:
        raise InputError(f"images have values up to {highest}: give 0..1 or 0..255")
    return Table(images, np.concatenate(labels) if labels else None)


def _labels_beside(path: Path) -> np.ndarray:
    name = path.name.replace("images", "labels").replace("idx3", "idx1")
    if name == path.name or not path.with_name(name).exists():
        raise InputError(
            "its labels must lie beside it, named with 'labels' for 'images' and idx1 for idx3"
        )
    try:
        if not is_array(start := read_start(path.with_name(name))):
            raise InputError(describe_unknown(start))
        return read_array(path.with_name(name))
    except InputError as error:
        raise InputError(f"its labels, {name}: {error}") from error
