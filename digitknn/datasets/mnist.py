"""The MNIST files that ship with the package. mnist_files/NOTICE has their credit and licence."""

from pathlib import Path

import torch

from digitknn._utils.cache import cached, key_of_files
from digitknn._utils.constants import SIDE
from digitknn.datasets.arrays import read_array
from digitknn.datasets.digits import Digits

FOLDER = Path(__file__).with_name("mnist_files")


def load_mnist() -> tuple[Digits, Digits]:
    """The 60,000 training digits and the 10,000 test digits."""
    return load_split("train"), load_split("t10k")


def load_split(split: str) -> Digits:
    path = FOLDER / f"{split}-images-idx3-ubyte.gz"
    # Unpacking would be a large part of a short command.
    pixels = cached(split, key_of_files(path), lambda: read_array(path))
    labels = read_array(FOLDER / f"{split}-labels-idx1-ubyte.gz")
    return Digits(torch.from_numpy(pixels).view(-1, SIDE, SIDE), torch.from_numpy(labels).long())
