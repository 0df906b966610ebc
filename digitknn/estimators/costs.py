"""Whether `Index` or scikit-learn is the faster, judged by the shape of the work.

`python -m scripts.measure estimators` times both on either side of each threshold.
"""

import numpy as np

from digitknn.devices import DeviceLike, resolve_device

# A tree skips most rows once there are many more than 2^columns of them.
TREE_ROWS_PER_ORTHANT = 100
# Up to so many rows × columns × queries, a call's overhead is most of its time.
SMALL_WORK = 4_000_000
# An `Index` starts by checking and copying every row, which so many queries repay. With p=2 it
# takes more of them, since scikit-learn then has a fast search too: a matrix product.
QUERIES_TO_REPAY_COPY = 8
QUERIES_TO_REPAY_COPY_P2 = 128
# From so many columns of real numbers on, that product beats a CPU's scan that does not prune.
PRODUCT_COLUMNS = 16
# Pruning repays its set-up only with all three of these.
PRUNING_ROWS = 2048
PRUNING_QUERIES = 1500
PRUNING_WORK = 2_500_000_000
# Each call of scikit-learn passes over all rows, which costs as much as so many queries.
QUERIES_PER_CALL = 25
SAMPLED_ROWS = 8


def tree_is_faster(rows: np.ndarray) -> bool:
    return bool(len(rows) > TREE_ROWS_PER_ORTHANT * 2 ** rows.shape[1])


def is_small(rows: np.ndarray, n_queries: int = 0) -> bool:
    return rows.size * max(n_queries, QUERIES_TO_REPAY_COPY_P2) <= SMALL_WORK


def index_is_faster(
    rows: np.ndarray, p: float, device: DeviceLike, n_queries: int, n_earlier_queries: int
) -> bool:
    """Earlier queries count towards the set-up: whoever has searched often is likely to go on."""
    if rows.dtype == np.uint8:  # scikit-learn would turn them into floats in every call
        return True
    if is_small(rows, n_queries):
        return True
    total = n_earlier_queries + n_queries
    if p != 2:
        return total >= QUERIES_TO_REPAY_COPY
    if total < QUERIES_TO_REPAY_COPY_P2:
        return False
    if rows.shape[1] < PRODUCT_COLUMNS or n_queries <= QUERIES_PER_CALL:
        return True
    is_large = len(rows) >= PRUNING_ROWS and rows.size * total >= PRUNING_WORK
    if is_large and total >= PRUNING_QUERIES:
        return True
    return seem_bytes(sample_of(rows)) or resolve_device(device).type == "cuda"


def sample_of(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // SAMPLED_ROWS + 1].astype(np.float64)


def seem_bytes(sample: np.ndarray) -> bool:
    """A quick guess at whether `Index` will find bytes, or bytes divided by 255, in the rows."""
    low, high = sample.min(), sample.max()
    if low < 0 or high > 255:
        return False
    scaled = sample * 255 if high <= 1 else sample
    return bool(np.abs(scaled - scaled.round()).max() < 1e-3)
