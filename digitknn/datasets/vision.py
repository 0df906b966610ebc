"""torchvision's MNIST-like sets, downloaded once into the user's cache folder."""

import contextlib
import sys

from digitknn._utils.cache import cache_folder
from digitknn.datasets.digits import Digits
from digitknn.datasets.torch_sets import from_dataset
from digitknn.errors import InputError

CLASSES = ("MNIST", "FashionMNIST", "KMNIST", "QMNIST")


def class_name(name: str) -> str:
    """torchvision's spelling of a set's name."""
    for known in CLASSES:
        if known.lower() == name.lower().replace("-", "").replace("_", ""):
            return known
    raise InputError(f"unknown dataset {name!r}: use mnist, fashion-mnist, kmnist or qmnist")


def load_dataset(name: str) -> tuple[Digits, Digits]:
    """The training and test splits of one of CLASSES."""
    import torchvision

    dataset, root = getattr(torchvision.datasets, name), cache_folder() / "datasets"
    try:
        with contextlib.redirect_stdout(sys.stderr):
            train, test = (
                dataset(str(root), train=train, download=True) for train in (True, False)
            )
    except (OSError, RuntimeError, EOFError, AssertionError) as error:
        if name == "QMNIST":
            urls = [url for split in ("train", "test") for url, _ in dataset.resources[split]]
        else:
            urls = [dataset.mirrors[-1] + file for file, _ in dataset.resources]
        raise InputError(
            f"could not load {name}: fetch {', '.join(urls)} and put them in {root / name / 'raw'}"
        ) from error
    return from_dataset(train), from_dataset(test)
