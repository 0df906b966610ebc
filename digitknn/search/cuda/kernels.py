"""Two Triton kernels: multiply and keep two keys a group, then pick the k best from those.

References are interleaved to groups like cards: number i is at position i // n_groups of group
i % n_groups. A *key* is an int32 that holds a score in its high 26 bits and the position in its
low 6. The score is the squared distance less a constant of the query, so within a group keys
sort by (distance, index), and across groups (key, group) does.
"""

import triton
import triton.language as tl

GROUP = tl.constexpr(64)
POSITION_BITS = tl.constexpr(6)
MAX_GROUPS = tl.constexpr(1024)
NO_KEY = tl.constexpr(2**31 - 1)
# For 1,024 values, |r|² - 2 q·r lies in [-2^24, 3 * 2^24). Less this, it fits 26 signed bits.
SCORE_SHIFT = tl.constexpr(2**24)


@triton.jit
def _keys(base_keys, dot_products):
    """`base_keys` are the references' keys for a query of zeros."""
    return base_keys - dot_products * (2 * GROUP)


@triton.jit(do_not_specialize=["n_queries"])
def keep_two_per_group(
    queries,  # int8 (n_queries, width)
    references,  # int8 (n_groups * GROUP, width)
    base_keys,  # int32 (n_groups * GROUP,)
    kept,  # int32 (n_queries, n_groups, 2), written
    n_queries,
    n_groups,
    width,
    QUERIES: tl.constexpr,
    REFERENCES: tl.constexpr,
    DEPTH: tl.constexpr,
):
    # A band of reference tiles meets every query before the next band is read, so that
    # both sides stay in the L2 cache.
    tile = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    rows = tl.program_id(1).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    columns = tile * REFERENCES + tl.arange(0, REFERENCES)
    depths = tl.arange(0, DEPTH)
    left = queries + tl.minimum(rows, n_queries - 1)[:, None] * width + depths[None, :]
    right = references + columns[None, :] * width + depths[:, None]

    products = tl.zeros((QUERIES, REFERENCES), tl.int32)
    for start in range(0, width, DEPTH):
        inside = depths < width - start
        a = tl.load(left + start, mask=inside[None, :], other=0)
        b = tl.load(right + start, mask=inside[:, None], other=0)
        products = tl.dot(a, b, products, out_dtype=tl.int32)

    keys = _keys(tl.load(base_keys + columns)[None, :], products)
    keys = tl.reshape(keys, (QUERIES, REFERENCES // GROUP, GROUP))
    first = tl.min(keys, axis=2)
    second = tl.min(tl.where(keys == first[:, :, None], NO_KEY, keys), axis=2)
    groups = tile * (REFERENCES // GROUP) + tl.arange(0, REFERENCES // GROUP)
    out = kept + (rows[:, None] * n_groups + groups[None, :]) * 2
    tl.store(out, first, mask=(rows < n_queries)[:, None])
    tl.store(out + 1, second, mask=(rows < n_queries)[:, None])


@triton.jit
def _next_key(query, references, base_keys, group, after, width, DEPTH: tl.constexpr):
    """Scan one group again for its smallest key above `after`."""
    members = group * GROUP + tl.arange(0, GROUP)
    products = tl.zeros((GROUP,), tl.int32)
    for start in range(0, width, DEPTH):
        depths = start + tl.arange(0, DEPTH)[None, :]
        a = tl.load(query + depths, mask=depths < width, other=0)
        b = tl.load(references + members[:, None] * width + depths, mask=depths < width, other=0)
        products += tl.sum(a.to(tl.int32) * b.to(tl.int32), axis=1)
    keys = _keys(tl.load(base_keys + members), products)
    return tl.min(tl.where(keys > after, keys, NO_KEY), axis=0)


@triton.jit(do_not_specialize=["k"])
def pick_nearest(
    queries,
    references,
    base_keys,
    kept,
    distances,  # int64 (n_queries, k), written
    indices,  # int64 (n_queries, k), written
    k,
    n_groups,
    width,
    DEPTH: tl.constexpr,
    MAX_WIDTH: tl.constexpr,
):
    """Merge the groups of one query: take the best head k times, and replace it from its group."""
    row = tl.program_id(0).to(tl.int64)
    query, pairs = queries + row * width, kept + row * n_groups * 2
    depths = tl.arange(0, MAX_WIDTH)
    values = tl.load(query + depths, mask=depths < width, other=0).to(tl.int32)
    constant = tl.sum(values * values, axis=0) + SCORE_SHIFT

    groups = tl.arange(0, MAX_GROUPS)
    heads = tl.load(pairs + groups * 2, mask=groups < n_groups, other=NO_KEY)
    for rank in range(k):
        key = tl.min(heads, axis=0)
        group = tl.min(tl.where(heads == key, groups, MAX_GROUPS), axis=0)
        tl.store(distances + row * k + rank, (key >> POSITION_BITS) + constant)
        tl.store(indices + row * k + rank, (key & (GROUP - 1)) * n_groups + group)
        head = tl.load(pairs + group * 2 + 1)
        if (head <= key) & (rank + 1 < k):  # both kept keys are used up
            head = _next_key(query, references, base_keys, group, key, width, DEPTH)
        heads = tl.where(groups == group, head, heads)
