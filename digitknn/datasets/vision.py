"""torchvision's MNIST-like sets, downloaded once into the user's cache folder."""

import contextlib
import sys

from digitknn.cache import cache_folder
from digitknn.datasets.digits import Digits, as_digits
from digitknn.datasets.mnist import load_mnist
from digitknn.errors import InputError

CLASSES = {"fashionmnist": "FashionMNIST", "kmnist": "KMNIST", "qmnist": "QMNIST"}


def load_dataset(name: str) -> tuple[Digits, Digits]:
    """The training and test splits of mnist, fashion-mnist, kmnist or qmnist."""
    key = name.lower().replace("-", "").replace("_", "")
    if key == "mnist":
        return load_mnist()
    if key not in CLASSES:
        raise InputError(f"unknown dataset {name!r}: use mnist, fashion-mnist, kmnist or qmnist")
    import torchvision

    dataset, root = getattr(torchvision.datasets, CLASSES[key]), cache_folder() / "datasets"
    try:
        with contextlib.redirect_stdout(sys.stderr):
            train, test = (
                dataset(str(root), train=train, download=True) for train in (True, False)
            )
    except (OSError, RuntimeError, EOFError, AssertionError) as error:
        if key == "qmnist":
            urls = [url for split in ("train", "test") for url, _ in dataset.resources[split]]
        else:
            urls = [dataset.mirrors[-1] + file for file, _ in dataset.resources]
        raise InputError(
            f"could not load {CLASSES[key]}: fetch {', '.join(urls)} "
            f"and put them in {root / CLASSES[key] / 'raw'}"
        ) from error
    # QMNIST keeps the writer and more beside each label.
    train, test = (as_digits(s.data, s.targets.view(len(s.data), -1)[:, 0]) for s in (train, test))
    return train, test
