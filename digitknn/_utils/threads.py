"""Spreading work over torch's number of threads.

Numba's own `parallel=True` changes torch's thread count and is unsafe when two threads call it,
so kernels release the GIL and run on a plain pool.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="digitknn")


def in_parallel(work: Callable[[slice], object], count: int, largest: int, unit: int = 1) -> None:
    """Call `work` on slices that cover range(count). Their sizes are multiples of `unit`."""
    threads = torch.get_num_threads()
    size = max(1, min(largest // unit, -(-count // (threads * unit)))) * unit
    starts = iter(range(0, count, size))

    def take_turns() -> None:
        try:
            for start in starts:
                work(slice(start, start + size))
        finally:
            for _ in starts:  # after Ctrl-C or an error, leave the others nothing to do
                pass

    n_helpers = min(threads, -(-count // size)) - 1
    helpers = [_pool(os.getpid()).submit(take_turns) for _ in range(n_helpers)]
    take_turns()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
