"""The references and queries that are timed."""

import numpy as np
import torch

from digitknn._utils.constants import SIDE, MethodName
from digitknn.datasets import load_mnist
from digitknn.errors import InputError
from digitknn.recognition.methods import find_method

MAX_ROWS = 5_000_000


def workload(
    data: str, method: MethodName, n_references: int, n_queries: int
) -> tuple[np.ndarray, np.ndarray]:
    if max(n_references, n_queries) > MAX_ROWS:
        raise InputError(f"a benchmark takes at most {MAX_ROWS:,} references or queries")
    rng, counts = np.random.default_rng(0), (n_references, n_queries)
    if data in ("mnist", "mirrored"):
        references, queries = (
            _digits(split.images.numpy(), n) for split, n in zip(load_mnist(), counts, strict=True)
        )
        if data == "mirrored":  # the queries alone, so that they are unlike the references
            queries = queries[:, :, ::-1].copy()
    elif data == "patches":
        references, queries = (_patches(count, rng) for count in counts)
    elif data == "noise":
        references, queries = (rng.integers(0, 256, (n, SIDE, SIDE), np.uint8) for n in counts)
    else:
        raise InputError(f"unknown data {data!r}: use mnist, mirrored, patches or noise")
    references, queries = (
        find_method(method).features(torch.from_numpy(x)).numpy() for x in (references, queries)
    )
    return references, queries


def _digits(images: np.ndarray, count: int) -> np.ndarray:
    """Beyond what MNIST has, copies moved by a pixel, then by two, and so on."""
    moves = sorted(
        ((y, x) for y in range(-14, 14) for x in range(-14, 14)), key=lambda m: np.hypot(*m)
    )
    copies = [np.roll(images, move, axis=(1, 2)) for move in moves[: -(-count // len(images))]]
    return np.concatenate(copies)[:count]


def _patches(count: int, rng: np.random.Generator) -> np.ndarray:
    """Grey squares from the two photos that come with scikit-learn."""
    from sklearn.datasets import load_sample_images

    photos = np.hstack(load_sample_images().images).mean(axis=2).astype(np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(photos, (SIDE, SIDE))
    return windows[tuple(rng.integers(0, side, count) for side in windows.shape[:2])]
