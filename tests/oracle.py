"""The slow and obvious search that every back end is held to."""

import numpy as np


def oracle(references, queries, k, p=2):
    references, queries = np.asarray(references), np.asarray(queries)
    wide = np.int64 if references.dtype == queries.dtype == np.uint8 and p == 2 else np.float64
    references = references.astype(wide)
    distances = np.empty((len(queries), len(references)), wide)
    for row, query in zip(distances, queries.astype(wide), strict=True):
        row[:] = (np.abs(references - query) ** p).sum(axis=1)
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def assert_exact(index, references, queries, k):
    distances, indices = (tensor.cpu().numpy() for tensor in index.search(queries, k))
    expected_distances, expected_indices = oracle(references, queries, k, index.p)
    np.testing.assert_array_equal(indices, expected_indices, strict=True)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-13, strict=True)


def random_bytes(count, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, width), dtype=np.uint8)
