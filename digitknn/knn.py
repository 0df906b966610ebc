"""The whole k-nearest-neighbour method, in plain torch. Run it: python -m digitknn.knn"""

import math
import time

import torch
from torch import Tensor
from torch.nn.functional import pad

from digitknn.datasets.mnist import load_mnist

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
K = 20  # neighbours that vote
BATCH = 500  # queries at a time; the distances of all 10,000 would take 2.4 GB
SIDE, BOX = 28, 20  # MNIST fits each digit into a box of 20×20 pixels, on an image of 28×28


def as_vectors(images: Tensor) -> Tensor:
    """An image is a point with 784 coordinates: (n, 28, 28) -> (n, 784), on the device."""
    return images.to(DEVICE).flatten(1).float()


def nearest(queries: Tensor, references: Tensor, k: int = K) -> Tensor:
    """The rows of each query's k nearest references, nearest first: (n_queries, k)."""
    # |q - r|² = |q|² - 2 q·r + |r|², so one matrix product gives a whole batch's distances.
    r_squared = references.square().sum(dim=1)  # (n_references,)
    found = []
    for batch in queries.split(BATCH):
        q_squared = batch.square().sum(dim=1, keepdim=True)  # (BATCH, 1)
        distances = q_squared - 2 * batch @ references.T + r_squared  # (BATCH, n_references)
        found.append(distances.topk(k, largest=False).indices)
    return torch.cat(found)


def vote(labels: Tensor) -> Tensor:
    """The most common label in each row of (n_queries, k). In a tie, the nearer one wins."""
    agreeing = (labels[:, :, None] == labels[:, None, :]).sum(dim=2)  # with each neighbour
    winner = agreeing.argmax(dim=1, keepdim=True)  # argmax takes the first of equals
    return labels.gather(1, winner).flatten()


def classify(queries: Tensor, references: Tensor, labels: Tensor, k: int = K) -> Tensor:
    """A digit for each query, by the labels of its k nearest references."""
    return vote(labels[nearest(queries, references, k).to(labels.device)])


def scale_and_centre(drawing: Tensor) -> Tensor:
    """One digit of any size, as (height, width) where paper is 0 -> uint8 (28, 28), like MNIST."""
    ys, xs = drawing.nonzero(as_tuple=True)
    ink = drawing[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1].double().cpu()
    height, width = ink.shape
    small = overlaps(height, max(ink.shape)) @ ink @ overlaps(width, max(ink.shape)).T  # (28, 28)
    places = torch.arange(SIDE)
    centre_y, centre_x = ((small.sum(dim) * places).sum() / small.sum() for dim in (1, 0))
    # Move the centre of mass to (14, 14), by whole pixels: add paper on one side, cut the other.
    down, right = math.floor(SIDE / 2 - centre_y + 0.5), math.floor(SIDE / 2 - centre_x + 0.5)
    centred = pad(small, (right, -right, down, -down))
    return (centred * 255 / small.max()).round().byte()


def overlaps(length: int, longest: int) -> Tensor:
    """How much of each new pixel is covered by each old one, along one side: (28, length)."""
    old_edges = torch.arange(length + 1).double() * BOX / longest  # measured in new pixels
    old_edges += (old_edges[-1].ceil() - old_edges[-1]) / 2  # the same margin at both ends
    return (old_edges - torch.arange(SIDE)[:, None]).clamp(0, 1).diff(dim=1)


def main() -> None:
    train, test = load_mnist()
    references, queries = as_vectors(train.images), as_vectors(test.images)
    start = time.perf_counter()
    answers = classify(queries, references, train.labels)  # on the CPU, so a GPU has finished
    seconds = time.perf_counter() - start
    accuracy = (answers == test.labels).float().mean()
    print(f"{accuracy:.2%} of {len(test):,} test digits right, in {seconds:.2f} s on {DEVICE}")


if __name__ == "__main__":
    main()
