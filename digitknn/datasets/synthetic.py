"""References for reading pictures, cut from synthetic lines by `python -m scripts.training`.

They are forms that MNIST's American writers seldom used, marks, and ink that is not one digit.
"""

import lzma
from pathlib import Path

import numpy as np
import torch

from digitknn._utils.cache import cached, key_of_files
from digitknn._utils.constants import PIXELS, SIDE
from digitknn.datasets.digits import Digits

PATH = Path(__file__).with_name("synthetic_files") / "references.xz"
MARKS = ".,-/"  # labelled from 10 on
NOT_A_DIGIT = 10 + len(MARKS)
SHADE = 85  # four shades of grey read as well as 256, in a quarter of the room
SHIFTS = np.array([0, 2, 4, 6], np.uint8)


def load_synthetic() -> tuple[Digits, Digits]:
    """The digits, and the others."""
    stored = torch.from_numpy(cached("synthetic", key_of_files(PATH, Path(__file__)), _unpack))
    n = len(stored) // (1 + PIXELS)
    labels, images = stored[:n].long(), stored[n:].view(n, SIDE, SIDE)
    n_digits = int((labels < 10).sum())
    return Digits(images[:n_digits], labels[:n_digits]), Digits(
        images[n_digits:], labels[n_digits:]
    )


def save_synthetic(images: np.ndarray, labels: np.ndarray) -> None:
    """The labels in order, then four pixels to a byte."""
    order = labels.argsort(kind="stable")
    shades = np.rint(images[order] / SHADE).astype(np.uint8).reshape(-1, 4)
    packed = (shades << SHIFTS).sum(axis=1, dtype=np.uint8)
    PATH.write_bytes(lzma.compress(labels[order].astype(np.uint8).tobytes() + packed.tobytes()))


def _unpack() -> np.ndarray:
    stored = np.frombuffer(lzma.decompress(PATH.read_bytes()), np.uint8)
    n = len(stored) // (1 + PIXELS // 4)
    pixels = (np.arange(256, dtype=np.uint8)[:, None] >> SHIFTS & 3) * SHADE
    return np.concatenate([stored[:n], pixels.view(np.uint32)[stored[n:], 0].view(np.uint8)])
