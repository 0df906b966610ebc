"""The one way in for labelled images, however they are held."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch.utils.data import DataLoader, Dataset

from digitknn._utils.formats import describe_unknown
from digitknn._utils.tensors import TensorLike
from digitknn.datasets.archives import Split
from digitknn.datasets.digits import Digits, Source
from digitknn.datasets.folders import label_of, visible_files
from digitknn.datasets.numbers import holds_numbers
from digitknn.datasets.strays import MAX_NAMED, without_strays
from digitknn.datasets.streams import read_start
from digitknn.datasets.tables import is_table, read_table
from digitknn.datasets.torch_sets import from_dataset, is_item
from digitknn.errors import InputError, reason_for

LabelledImages = (
    Digits | tuple[TensorLike, TensorLike] | Dataset | DataLoader | str | os.PathLike[str]
)
CSV_FORM = "for whole numbers, give evaluate --test a CSV with the columns 'file' and 'text'"


def as_labelled(data: LabelledImages, split: Split) -> Digits:
    """`split` chooses among the sets of an archive."""
    if isinstance(data, Digits):
        digits = data
    elif isinstance(data, str | os.PathLike):
        digits = load_labelled(Path(data), split)
    elif isinstance(data, Dataset | DataLoader) or _is_list_of_items(data):
        digits = from_dataset(data)
    elif isinstance(data, tuple | list) and len(data) == 2:
        if any(isinstance(part, Dataset) for part in data):
            raise InputError("these are two sets: give one, as in train, test = load_mnist()")
        digits = Digits(*data)
    else:
        raise InputError(
            "labelled images are a pair (images, labels), a torch Dataset or DataLoader, "
            f"or a path, not {type(data).__name__}"
        )
    if len(digits) == 0:
        raise InputError("the set holds no images")
    return digits


def _is_list_of_items(data: object) -> bool:
    return isinstance(data, Sequence) and len(data) > 0 and all(map(is_item, data[:2]))


def load_labelled(path: Path, split: Split) -> Digits:
    """A table, an archive, the images of an IDX pair, or a folder of LABEL/FILE pictures."""
    try:
        return _from_folder(path) if path.is_dir() else _from_table(path, split)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {reason_for(error)}") from error


def _from_table(path: Path, split: Split) -> Digits:
    if path.exists() and not path.is_file():
        raise InputError("not a plain file")
    if holds_numbers(path):
        raise InputError("these are labelled numbers, which only teach and evaluate --test take")
    if not is_table(path):
        from digitknn.preprocessing.pages import is_picture

        if is_picture(path):
            raise InputError("this is one picture: give a folder of them, laid out as LABEL/FILE")
        raise InputError(describe_unknown(read_start(path)))
    images, labels = read_table(path, split)
    if labels is None:
        raise InputError("there are no labels: use a table with a column named 'label'")
    return Digits(images, labels, Source(str(path), np.arange(1, len(images) + 1)))


def _from_folder(folder: Path) -> Digits:
    from digitknn.preprocessing.prepared import load_prepared

    images, labels, files, skipped = [], [], [], []
    for path in without_strays(list(visible_files(folder)), folder):
        try:
            label, image = label_of(path, folder), load_prepared(path)
        except InputError as error:
            skipped.append(f"{path}: {error}")
        else:
            labels.append(label)
            images.append(image)
            files.append(path)
    for line in skipped if images else skipped[:MAX_NAMED]:
        logging.getLogger("digitknn").warning("skipped %s", line)
    if not images:
        raise InputError(f"no pictures are laid out as LABEL/FILE, such as 7/mine.png; {CSV_FORM}")
    return Digits(np.stack(images), labels, Source(str(folder), np.array(files), tuple(skipped)))
