"""Triton kernels: pack the queries, multiply and keep three keys a group, then pick the k best.

References are interleaved among groups: reference i is at position i // n_groups of group
i % n_groups. A *key* is an int32 that holds a score in its high 26 bits and the position in its
low 6. The score is the squared distance less a constant of the query, so within a group keys
sort by (distance, index), and across groups (key, group) does.
"""

import triton
import triton.language as tl

GROUP = tl.constexpr(64)
POSITION_BITS = tl.constexpr(6)
MAX_GROUPS = tl.constexpr(1024)
KEPT = tl.constexpr(3)  # keys a group; with two, a fifth of MNIST's queries scan one again
MAX_WIDTH = tl.constexpr(1024)  # wider rows overflow a key
NO_KEY = tl.constexpr(2**31 - 1)
# For 1,024 values, |r|² - 2 q·r lies in [-2^24, 3 * 2^24). Less this, it fits 26 signed bits.
SCORE_SHIFT = tl.constexpr(2**24)


@triton.jit
def _keys(base_keys, dot_products):
    """`base_keys` are the references' keys for a query of zeros."""
    return base_keys - dot_products * (2 * GROUP)


# Left alone, Triton compiles a kernel anew when an argument is 1, or a multiple of 16.
@triton.jit(do_not_specialize=["raw_width", "n_varying"], do_not_specialize_on_alignment=["raw"])
def pack_queries(
    raw,  # uint8 (n_queries, raw_width)
    columns,  # int32 (MAX_WIDTH,): first those in which references vary, then the others
    origins,  # int32 (MAX_WIDTH,): 128 for the first, and the references' one value for the others
    queries,  # int8 (n_queries, width), written
    constants,  # int32 (n_queries,), written: a distance less its score
    raw_width,
    n_varying,
    width,
):
    row, places = tl.program_id(0).to(tl.int64), tl.arange(0, MAX_WIDTH)
    values = tl.load(raw + row * raw_width + tl.load(columns + places)).to(tl.int32)
    values = tl.where(places < raw_width, values - tl.load(origins + places), 0)
    tl.store(constants + row, tl.sum(values * values, axis=0) + SCORE_SHIFT)
    packed = tl.where(places < n_varying, values, 0).to(tl.int8)
    tl.store(queries + row * width + places, packed, mask=places < width)


@triton.jit(do_not_specialize=["n_queries"])
def keep_best_per_group(
    queries,  # int8 (n_queries, width)
    references,  # int8 (n_groups * GROUP, width)
    base_keys,  # int32 (n_groups * GROUP,)
    kept,  # int32 (n_queries, n_groups, KEPT), written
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
        products = tl.dot(
            tl.load(left + start), tl.load(right + start), products, out_dtype=tl.int32
        )

    keys = _keys(tl.load(base_keys + columns)[None, :], products)
    keys = tl.reshape(keys, (QUERIES, REFERENCES // GROUP, GROUP))
    groups = tile * (REFERENCES // GROUP) + tl.arange(0, REFERENCES // GROUP)
    out = kept + (rows[:, None] * n_groups + groups[None, :]) * KEPT
    for rank in tl.static_range(KEPT):
        best = tl.min(keys, axis=2)
        tl.store(out + rank, best, mask=(rows < n_queries)[:, None])
        keys = tl.where(keys == best[:, :, None], NO_KEY, keys)


@triton.jit
def _next_key(query, references, base_keys, group, after, width, DEPTH: tl.constexpr):
    """Scan one group again for its smallest key above `after`."""
    members = group * GROUP + tl.arange(0, GROUP)
    products = tl.zeros((GROUP,), tl.int32)
    for start in range(0, width, DEPTH):
        depths = start + tl.arange(0, DEPTH)[None, :]
        a = tl.load(query + depths)
        b = tl.load(references + members[:, None] * width + depths)
        products += tl.sum(a.to(tl.int32) * b.to(tl.int32), axis=1)
    keys = _keys(tl.load(base_keys + members), products)
    return tl.min(tl.where(keys > after, keys, NO_KEY), axis=0)


@triton.jit(do_not_specialize=["k"])
def pick_nearest(
    queries,
    references,
    base_keys,
    kept,
    constants,
    distances,  # int64 (n_queries, k), written
    indices,  # int64 (n_queries, k), written
    k,
    n_groups,
    width,
    DEPTH: tl.constexpr,
):
    """Merge the groups of one query: take the best head k times, and replace it from its group."""
    row = tl.program_id(0).to(tl.int64)
    query, keys = queries + row * width, kept + row * n_groups * KEPT
    constant = tl.load(constants + row)
    groups = tl.arange(0, MAX_GROUPS)
    heads = tl.load(keys + groups * KEPT, mask=groups < n_groups, other=NO_KEY)
    for rank in range(k):
        key = tl.min(heads, axis=0)
        group = tl.min(tl.where(heads == key, groups, MAX_GROUPS), axis=0)
        tl.store(distances + row * k + rank, (key >> POSITION_BITS) + constant)
        tl.store(indices + row * k + rank, (key & (GROUP - 1)) * n_groups + group)
        second, third = tl.load(keys + group * KEPT + 1), tl.load(keys + group * KEPT + 2)
        head = tl.where(second > key, second, third)
        if (head <= key) & (rank + 1 < k):  # all kept keys are used up
            head = _next_key(query, references, base_keys, group, key, width, DEPTH)
        heads = tl.where(groups == group, head, heads)
