"""Any torch Dataset or DataLoader of labelled images -> `Digits`."""

import bisect
import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset, default_collate

from digitknn._utils.constants import PIXELS, SIDE
from digitknn._utils.tensors import as_tensor
from digitknn.datasets.digits import Digits, as_images
from digitknn.errors import InputError

MIN_PAPER_SHARE = 0.25  # of the pixels; Fashion-MNIST, the fullest set, has about half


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
    # Each part of a ConcatDataset has its own transform and its own classes.
    parts, rows_of_part = {}, defaultdict(list)
    for row, (part, item) in enumerate(_items(dataset)):
        image, label = _image_and_label(item)
        try:
            images.append(_as_square(image))
        except InputError as error:
            raise InputError(f"item {row} of the set: {error}") from error
        labels.append(label.tolist() if hasattr(label, "tolist") else label)
        parts[id(part)] = part
        rows_of_part[id(part)].append(row)
    if not images:
        raise InputError("the set holds no images")
    whole = Digits(torch.zeros(len(images), SIDE, SIDE, dtype=torch.uint8), labels)
    for key, rows in rows_of_part.items():
        whole.images[rows] = as_images(_unstandardised(torch.stack([images[n] for n in rows])))
        whole.labels[rows] = _as_named(whole.labels[rows], parts[key])
    return Digits(whole.images, whole.labels)


def _as_named(labels: Tensor, dataset: Any) -> Tensor:
    """ImageFolder numbers the folders that it finds, whatever digits they are named for."""
    while hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    names = list(map(str, getattr(dataset, "classes", ())))
    if names and all(map(str.isdecimal, names)) and not getattr(dataset, "target_transform", None):
        return torch.tensor(list(map(int, names)))[labels]
    return labels


def _is_plain_mnist(dataset: Any) -> bool:
    is_mnist = type(dataset).__module__ == "torchvision.datasets.mnist"
    return is_mnist and dataset.transform is None and dataset.target_transform is None


def _items(dataset: Any) -> Iterator[tuple[Any, Any]]:
    """Each item, after the part of the set that it comes from, as far as that can be known."""
    is_loader = isinstance(dataset, DataLoader)
    if is_loader and _only_batches(dataset):
        # Collating would fail on PIL images, and the last batch might be dropped.
        return ((_part_with(dataset.dataset, n), dataset.dataset[n]) for n in dataset.sampler)
    if is_loader and dataset.batch_sampler is not None:
        batches = map(_image_and_label, dataset)
        return ((dataset, item) for batch in batches for item in zip(*batch, strict=True))
    if is_loader or isinstance(dataset, IterableDataset):
        return ((dataset, item) for item in dataset)
    if hasattr(dataset, "__len__"):
        return ((_part_with(dataset, n), dataset[n]) for n in range(len(dataset)))
    raise InputError(f"the {type(dataset).__name__} has no length")


def _part_with(dataset: Any, n: int) -> Any:
    """The innermost set that holds item `n`."""
    if isinstance(dataset, Subset):
        return _part_with(dataset.dataset, dataset.indices[n])
    if isinstance(dataset, ConcatDataset):
        starts = [0, *dataset.cumulative_sizes]
        number = bisect.bisect_right(starts, n % len(dataset)) - 1
        return _part_with(dataset.datasets[number], n % len(dataset) - starts[number])
    return dataset


def _only_batches(loader: DataLoader) -> bool:
    is_plain = loader.batch_size is not None and loader.collate_fn is default_collate
    return is_plain and not isinstance(loader.dataset, IterableDataset)


def _image_and_label(item: object) -> tuple[Any, Any]:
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
    """Undoes `Normalize`, whatever its mean was: the lowest value is the paper.

    A stream may mix sets, so images are scaled together only if their paper is the same.
    """
    if images.min() >= 0:
        return images
    pixels = images.flatten(1).float()
    lowest, highest = pixels.aminmax(dim=1)
    paper_shares = (pixels == lowest[:, None]).count_nonzero(dim=1) / PIXELS
    if paper_shares.mean() <= MIN_PAPER_SHARE:
        return images
    papers = lowest.where(paper_shares > MIN_PAPER_SHARE, lowest.min())
    _, group = papers.unique(return_inverse=True)
    peaks = papers.scatter_reduce(0, group, highest, "amax", include_self=False)[group]
    is_standardised = papers < 0
    spans = (peaks - papers).where(is_standardised & (peaks > papers), 1)
    return (pixels - papers.where(is_standardised, 0)[:, None]) / spans[:, None]
