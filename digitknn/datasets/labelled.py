"""A user's own labelled set: a table, an IDX pair, or a folder of LABEL/FILE pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from digitknn.datasets.digits import Digits, as_digits
from digitknn.datasets.folders import label_of, visible_files
from digitknn.datasets.idx import BYTES_MAGIC, read_idx, read_start
from digitknn.datasets.tables import is_table, read_table
from digitknn.errors import InputError, reason_for


def load_labelled(path: Path, skip: Callable[[Path, str], None]) -> Digits:
    """Of an IDX pair, name the images. `skip` is told of each picture that cannot be used."""
    try:
        return _from_folder(path, skip) if path.is_dir() else _from_table(path)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {reason_for(error)}") from error


def _from_table(path: Path) -> Digits:
    if not is_table(path):
        raise InputError("not a CSV or TSV table, an IDX file, or a folder")
    images, labels = read_table(path)
    if labels is None:
        if not read_start(path, 3).startswith(BYTES_MAGIC):
            raise InputError("there are no labels: use a table with a column named 'label'")
        name = path.name.replace("images", "labels").replace("idx3", "idx1")
        if name == path.name or not path.with_name(name).exists():
            raise InputError(
                "its labels must lie beside it, named with 'labels' for 'images' and idx1 for idx3"
            )
        labels = read_idx(path.with_name(name))
    return as_digits(images, labels)


def _from_folder(folder: Path, skip: Callable[[Path, str], None]) -> Digits:
    from digitknn.preprocessing.prepared import load_prepared

    images, labels = [], []
    for path in visible_files(folder):
        try:
            label, image = label_of(path, folder), load_prepared(path)
        except InputError as error:
            skip(path, str(error))
        else:
            labels.append(label)
            images.append(image)
    if not images:
        raise InputError("no pictures are laid out as LABEL/FILE, such as 7/mine.png")
    return as_digits(np.stack(images), labels)
