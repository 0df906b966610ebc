"""A prepared 28×28 image as a plain PNG, marked so that it is not prepared a second time."""

import contextlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin

from digitknn._utils.constants import SIDE
from digitknn.preprocessing.decode import Picture, decode
from digitknn.preprocessing.single import preprocess

MARK, VERSION = "digitknn-prepared", "1"


def save_prepared(image: np.ndarray, file: BinaryIO) -> None:
    notes = PngImagePlugin.PngInfo()
    notes.add_text(MARK, VERSION)
    Image.fromarray(image).save(file, "PNG", pnginfo=notes)


def as_prepared(picture: Picture) -> np.ndarray:
    """An item of a data set: a grey 28×28 one as it is, and any other through `preprocess`."""
    values, region = decode(picture)
    is_prepared = region == (0, 0, SIDE, SIDE) and values.shape == (SIDE, SIDE, 1)
    return values[..., 0] if is_prepared else preprocess(picture)


def load_prepared(path: Path) -> np.ndarray:
    """A marked PNG as it is, and any other picture through `preprocess`."""
    with (
        contextlib.suppress(OSError, SyntaxError, ValueError),
        PngImagePlugin.PngImageFile(path) as png,
    ):
        if MARK in png.info and png.size == (SIDE, SIDE) and png.mode == "L":
            return np.array(png)
    return preprocess(path)
