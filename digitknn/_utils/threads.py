"""Spreading work over torch's number of threads.

Numba's own `parallel=True` changes torch's thread count and is unsafe when two threads call it,
so kernels release the GIL and run on a plain pool.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

import torch

_helper = threading.local()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="digitknn")


def in_parallel(work: Callable[[slice], object], count: int, largest: int, unit: int = 1) -> None:
    """Call `work` on slices that cover range(count). Their sizes are multiples of `unit`."""
    threads = torch.get_num_threads()
    units = max(1, -(-count // unit))
    turns = -(-units // (threads * max(1, largest // unit)))  # the same number for each thread
    size = -(-units // (threads * turns)) * unit
    if size >= count:
        work(slice(0, size))
        return
    starts, stopped = iter(range(0, count, size)), threading.Event()

    def take_turns() -> None:
        for start in starts:
            work(slice(start, start + size))
            check_for_interrupt()

    def help_out() -> None:
        _helper.stopped = stopped
        take_turns()

    n_helpers = min(threads, -(-count // size)) - 1
    helpers = [_pool(os.getpid()).submit(help_out) for _ in range(n_helpers)]
    try:
        take_turns()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stopped.set()


def check_for_interrupt() -> None:
    """Long work calls this now and then. Only the caller's own thread hears Ctrl-C."""
    if hasattr(_helper, "stopped") and _helper.stopped.is_set():
        raise CancelledError
