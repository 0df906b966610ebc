"""Measuring time and memory, without importing torch unless the device needs it."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

SECONDS_PER_CASE = 2.0
MIN_RUNS, MAX_RUNS = 3, 200
SLOW_SECONDS = 3.0  # one run that takes so long is measurement enough
CLEAR_REFS = Path("/proc/self/clear_refs")  # resets the peak


def timed(work: Callable[[], Any], device: str = "cpu") -> tuple[float, Any]:
    """Seconds and result. Queued GPU work is waited for, before and after."""

    def now() -> float:
        if device != "cpu":
            import torch

            torch.cuda.synchronize(device)
        return time.perf_counter()

    start = now()
    result = work()
    return now() - start, result


def median_seconds(runs: Iterable[float]) -> float:
    """Takes as many of the lazy `runs` as a steady figure needs."""
    seconds = []
    for run in runs:
        seconds.append(run)
        enough = len(seconds) >= MIN_RUNS and sum(seconds) > SECONDS_PER_CASE
        if enough or seconds[0] > SLOW_SECONDS or len(seconds) == MAX_RUNS:
            break
    return statistics.median(seconds)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


class MemoryMeter:
    """Memory above that at the meter's start. On the CPU it is Linux's peak RSS.

    On a card it is what the driver has handed out, so that libraries with allocators of their own
    count too. They and torch keep what they have once needed, so that is their peak.
    """

    def __init__(self, device: str) -> None:
        self.device = device
        if device != "cpu":
            import torch

            torch.cuda.empty_cache()
        elif CLEAR_REFS.exists():
            CLEAR_REFS.write_text("5")
        self.baseline = self._used()

    def peak_bytes(self) -> int | None:
        used = self._used()
        return None if used is None or self.baseline is None else used - self.baseline

    def _used(self) -> int | None:
        if self.device != "cpu":
            import torch

            free, total = torch.cuda.mem_get_info(self.device)
            return total - free
        return process_bytes("self", "VmHWM") if CLEAR_REFS.exists() else None


def process_bytes(process: int | str, field: str) -> int:
    """A figure from Linux: VmRSS is a process's memory now, and VmHWM its peak."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024
