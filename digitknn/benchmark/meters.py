"""Measuring time and memory, without importing torch unless the device needs it."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

SECONDS_PER_CASE = 2.0
MIN_RUNS, MAX_RUNS = 3, 200
SLOW_SECONDS = 3.0  # one run that takes so long is measurement enough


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


class MemoryMeter:
    """Peak memory above that at the meter's start: torch's on a card, else Linux's RSS."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.reset()
        self.baseline = self._peak()

    def reset(self) -> None:
        if self.device != "cpu":
            import torch

            torch.cuda.reset_peak_memory_stats(self.device)
        elif (control := Path("/proc/self/clear_refs")).exists():
            control.write_text("5")

    def peak_bytes(self) -> int | None:
        peak = self._peak()
        return None if peak is None or self.baseline is None else peak - self.baseline

    def _peak(self) -> int | None:
        if self.device != "cpu":
            import torch

            return torch.cuda.max_memory_allocated(self.device)
        return process_bytes("self", "VmHWM") if Path("/proc/self/clear_refs").exists() else None


def process_bytes(process: int | str, field: str) -> int:
    """A figure from Linux: VmRSS is a process's memory now, and VmHWM its peak."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024
