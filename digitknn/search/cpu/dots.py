"""Exact squared distances between bytes from one dot product, for CPUs with VNNI.

That is one instruction for 64 bytes, where differences take eight. It multiplies unsigned bytes by
signed ones, so a query is held less 128:

    |q - r|² = |q|² + r·(r - 256) - 2 (q - 128)·r
"""

from typing import NamedTuple

import numpy as np

from digitknn._utils import simd
from digitknn._utils.jit import inline, kernel
from digitknn._utils.simd import BYTES_PER_VECTOR
from digitknn.search.cpu.distances import BYTES_PER_SUM, Array

MIN_QUERIES = 8  # fewer do not repay making their terms


class Terms(NamedTuple):
    """What the formula needs beside the references' rows. All are empty where it is not used."""

    signed: Array  # int8 (n_queries, whole vectors)
    of_queries: Array  # |q|²
    of_references: Array  # r·(r - 256)


NO_TERMS = Terms(np.empty((0, 0), np.int8), np.empty(0, np.int64), np.empty(0, np.int64))


def reference_terms(rows: Array) -> Array:
    is_suited = rows.dtype == np.uint8 and BYTES_PER_VECTOR <= rows.shape[1] <= BYTES_PER_SUM
    if not (is_suited and simd.multiplies_bytes()):
        return NO_TERMS.of_references
    return _products(rows, 256)


def terms_for(queries: Array, of_references: Array) -> Terms:
    """A query's last vector ends with the row, and is zero where the one before it overlaps."""
    if len(of_references) == 0 or len(queries) < MIN_QUERIES:
        return NO_TERMS
    n, width = queries.shape
    whole = (width - 1) // BYTES_PER_VECTOR * BYTES_PER_VECTOR
    signed = np.zeros((n, whole + BYTES_PER_VECTOR), np.int8)
    shifted = (queries ^ 128).view(np.int8)
    signed[:, :whole], signed[:, whole - width :] = shifted[:, :whole], shifted[:, whole:]
    return Terms(signed, _products(queries, 0), of_references)


@inline
def squared_distance(terms: Terms, i: int, references: Array, j: int, next_j: int) -> float:
    """Meanwhile the row `next_j` is fetched from memory."""
    width, sums, column = references.shape[1], simd.zeros(), 0
    ours, last = i * terms.signed.shape[1], width - BYTES_PER_VECTOR
    while column < last:
        simd.prefetch(references, next_j * width + column)
        theirs = simd.load(references, j * width + column)
        sums = simd.multiply_add_bytes(sums, theirs, simd.load(terms.signed, ours + column))
        column += BYTES_PER_VECTOR
    simd.prefetch(references, next_j * width + last)
    simd.prefetch(references, next_j * width + width - 1)
    theirs = simd.load(references, j * width + last)
    sums = simd.multiply_add_bytes(sums, theirs, simd.load(terms.signed, ours + column))
    own_terms = terms.of_queries[np.uint64(i)] + terms.of_references[np.uint64(j)]
    return float(own_terms - 2 * simd.add_up(sums))


def _products(rows: Array, less: int) -> Array:
    products = np.empty(len(rows), np.int64)
    _multiply(rows, less, products)
    return products


@kernel
def _multiply(rows: Array, less: int, products: Array) -> None:
    """row·(row - less). It fits an int32, and saying so doubles the lanes."""
    for i in range(len(rows)):
        total = np.int32(0)
        for column in range(rows.shape[1]):
            total = np.int32(total + rows[i, column] * (np.int32(rows[i, column]) - less))
        products[i] = total
