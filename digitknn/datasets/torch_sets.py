"""Any torch Dataset or DataLoader of labelled images -> `Digits`."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, default_collate

from digitknn._utils.constants import PIXELS, SIDE
from digitknn._utils.tensors import as_tensor
from digitknn.datasets.digits import Digits
from digitknn.errors import InputError


def is_item(item: object) -> bool:
    """An image and its label."""
    if not (isinstance(item, tuple | list) and len(item) == 2):
        return False
    is_number = [isinstance(p, numbers.Real) or getattr(p, "ndim", None) == 0 for p in item]
    return is_number == [False, True]


def from_dataset(dataset: Any) -> Digits:
    if _is_plain_mnist(dataset):  # its items would be made one by one, as PIL images
        # QMNIST keeps the writer and more beside each label.
        return Digits(dataset.data, dataset.targets.view(len(dataset), -1)[:, 0])
    images, labels = [], []
    for image, label in _items(dataset):
        try:
            images.append(_as_square(image))
        except InputError as error:
            raise InputError(f"item {len(images)} of the set: {error}") from error
        labels.append(label.tolist() if hasattr(label, "tolist") else label)
    if not images:
        raise InputError("the set holds no images")
    digits = Digits(_unstandardised(torch.stack(images)), labels)
    # ImageFolder numbers the folders that it finds, whatever digits they are named for.
    while hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    names = list(map(str, getattr(dataset, "classes", ())))
    if names and all(map(str.isdecimal, names)) and not getattr(dataset, "target_transform", None):
        return Digits(digits.images, [int(names[n]) for n in digits.labels.tolist()])
    return digits


def _is_plain_mnist(dataset: Any) -> bool:
    is_mnist = type(dataset).__module__ == "torchvision.datasets.mnist"
    return is_mnist and dataset.transform is None and dataset.target_transform is None


def _items(dataset: Any) -> Iterator[tuple[Any, Any]]:
    is_loader = isinstance(dataset, DataLoader)
    items: Iterable[Any]
    if is_loader and _only_batches(dataset):
        # Collating would fail on PIL images, and the last batch might be dropped.
        items = (dataset.dataset[n] for n in dataset.sampler)
    elif is_loader and dataset.batch_sampler is not None:
        items = (item for batch in dataset for item in zip(*_parts(batch), strict=True))
    elif is_loader or isinstance(dataset, IterableDataset):
        items = dataset
    elif hasattr(dataset, "__len__"):
        items = (dataset[n] for n in range(len(dataset)))
    else:
        raise InputError(f"the {type(dataset).__name__} has no length")
    return map(_parts, items)


def _only_batches(loader: DataLoader) -> bool:
    is_plain = loader.batch_size is not None and loader.collate_fn is default_collate
    return is_plain and not isinstance(loader.dataset, IterableDataset)


def _parts(item: object) -> tuple[Any, Any]:
    if isinstance(item, Mapping) and {"image", "label"} <= item.keys():
        return item["image"], item["label"]
    if isinstance(item, tuple | list) and len(item) >= 2:
        return item[0], item[1]
    raise InputError("each item of the set must be an image and its label")


def _as_square(image: Any) -> Tensor:
    if not isinstance(image, Image.Image):
        image = as_tensor(image, "images")
        if image.shape == (3, SIDE, SIDE) and (image == image[0]).all():
            image = image[0]
        if image.squeeze().shape in ((PIXELS,), (SIDE, SIDE)):
            return image.reshape(SIDE, SIDE).cpu()
    from digitknn.preprocessing.prepared import as_prepared

    return torch.tensor(as_prepared(image))


def _unstandardised(images: Tensor) -> Tensor:
    """Undoes `Normalize`, whatever its mean was: the lowest value is the paper."""
    lowest = images.min()
    if lowest < 0 and (images == lowest).count_nonzero() > images.numel() / 4:
        return (images - lowest) / (images.max() - lowest)
    return images
