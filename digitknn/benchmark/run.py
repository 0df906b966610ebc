"""Runs every peer on the same work, one after another, and compares them."""

import contextlib
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from digitknn._utils.constants import MethodName
from digitknn._utils.notices import SLOWER, say_once
from digitknn.benchmark.meters import format_seconds
from digitknn.benchmark.peers import OURS, OURS_INT8, OURS_PLAIN, PEERS, Peer
from digitknn.benchmark.workloads import workload
from digitknn.devices import DeviceLike, describe_device, resolve_device
from digitknn.errors import InputError, check_choice
from digitknn.search import Index

QUERY_COUNTS = (1, 100, 10_000)
POOL = 10_000
PACKAGES = ("torch", "triton", "numba", "scikit-learn", "faiss-cpu", "faiss-gpu", "flashlib")


@dataclass(frozen=True)
class Timing:
    name: str
    device: str
    exact: bool  # by design; `agreement` is what was measured
    queries: int
    seconds: float | None = None  # the median search, with the queries already on the device
    backend: str | None = None
    agreement: float | None = None  # the share of the exact neighbours that were found
    compile_seconds: float | None = None  # a first, small build and search
    build_seconds: float | None = None
    transfer_seconds: float | None = None
    peak_bytes: int | None = None  # the index and its work, beyond the data
    error: str | None = None


@dataclass(frozen=True)
class Benchmark:
    setup: dict[str, Any]  # the work, the hardware and the versions
    timings: list[Timing]
    missing: list[str]

    def curves(self) -> dict[str, dict[int, float]]:
        curves: dict[str, dict[int, float]] = {}
        for timing in self.timings:
            if timing.seconds:
                name = f"{timing.name} ({timing.device})"
                curves.setdefault(name, {})[timing.queries] = timing.seconds
        return curves

    def table(self) -> str:
        """Times, speed-ups and failures as Markdown, under the hardware and the versions."""
        counts = sorted({timing.queries for timing in self.timings})
        rows: dict[str, dict[int, str]] = {}
        for timing in self.timings:
            cell = format_seconds(timing.seconds) if timing.seconds else "failed"
            served = f" ({timing.backend})" if timing.backend else ""
            rows.setdefault(f"{timing.name} on {timing.device}", {})[timing.queries] = cell + served
        for count in counts:
            for comparison, ratio in self.speed_ups(count).items():
                rows.setdefault(comparison, {})[count] = f"{ratio:.1f}×"
        cells = [
            ["Queries", *(f"{count:,}" for count in counts)],
            ["---"] * (1 + len(counts)),
            *([name, *(row.get(count, "") for count in counts)] for name, row in rows.items()),
        ]
        lines = [f"| {' | '.join(row)} |" for row in cells]
        return "\n".join([self.describe_setup(), "", *lines, "", *self.failures()]).rstrip()

    def describe_setup(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.setup.items())

    def failures(self) -> list[str]:
        lines = (f"{t.name} on {t.device} failed: {t.error}" for t in self.timings if t.error)
        return list(dict.fromkeys(lines))

    def speed_ups(self, queries: int) -> dict[str, float]:
        """GPU against CPU, then ours against the fastest peers on each device."""
        done = [t for t in self.timings if t.queries == queries]
        seconds = {(t.name, t.device == "cpu"): t.seconds for t in done if t.seconds}
        ratios = {}
        for name, code in ((OURS_PLAIN, "the same plain torch code"), (OURS, "each one's best")):
            if (name, True) in seconds and (name, False) in seconds:
                ratios[f"GPU against CPU, with {code}"] = seconds[name, True] / seconds[name, False]
        for peer in sorted(done, key=lambda t: t.seconds or 0):
            ours = seconds.get((OURS, peer.device == "cpu"))
            kind = (
                f"On {peer.device}, against the fastest {'exact' if peer.exact else 'inexact'} peer"
            )
            is_first = not any(title.startswith(kind) for title in ratios)
            if (
                ours
                and peer.seconds
                and peer.name not in (OURS, OURS_PLAIN, OURS_INT8)
                and is_first
            ):
                ratios[f"{kind} ({peer.name})"] = peer.seconds / ours
        return ratios


def run_benchmark(
    queries: Sequence[int] = QUERY_COUNTS,
    references: int = 60_000,
    k: int = 20,
    threads: int | None = None,
    device: DeviceLike = "auto",
    method: MethodName = "pixels",
    data: str = "mnist",
    only: Sequence[str] | None = None,
    progress: Callable[[str], object] | None = None,
) -> Benchmark:
    """Time searches for each number of `queries`, on the CPU and on `device` if that is a card.

    `only` keeps the peers whose names hold any of its words. Each runs in its own process,
    so a crash costs one row. `progress` is told which is running.
    """
    check_choice("method", method, MethodName)
    chosen, threads = resolve_device(device), threads or torch.get_num_threads()
    wanted = [c for c in PEERS if not only or any(w.lower() in c.name.lower() for w in only)]
    if not wanted:
        raise InputError(f"no peer is named so: use {'; '.join(c.name for c in PEERS)}")
    places = dict.fromkeys([chosen, torch.device("cpu")])
    runs = [(c, str(place)) for c in wanted for place in places if place.type in c.devices]
    missing = [c.name for c, _ in runs if not c.is_installed()]
    stored, pool = workload(data, method, references, max(POOL, *queries))
    exact = Index(stored, device=chosen).search(pool[:POOL], k).indices.numpy()

    timings = []
    with tempfile.TemporaryDirectory() as folder:
        for name, array in (("references", stored), ("queries", pool), ("exact", exact)):
            np.save(Path(folder, name), array)
        for peer, place in runs:
            if peer.name not in missing:
                if progress:
                    progress(f"Timing {peer.name} on {place}")
                timings += _time_apart(folder, peer, place, k, sorted(set(queries)), threads)
    setup = {"data": data, "method": method, "references": references, "k": k, "threads": threads}
    hardware = {place.type: describe_device(place) for place in places}
    return Benchmark(setup | hardware | versions(), timings, missing)


def versions() -> dict[str, str]:
    found = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def fair_environment(threads: int) -> dict[str, str]:
    """For a child process. OpenBLAS pinned to an older core would slow the peers severalfold."""
    unwanted = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    kept = {name: value for name, value in os.environ.items() if name not in unwanted}
    return kept | {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}


def _time_apart(
    folder: str, peer: Peer, device: str, k: int, counts: list[int], threads: int
) -> list[Timing]:
    request = json.dumps({"name": peer.name, "device": device, "k": k, "counts": counts})
    worker = subprocess.run(
        [sys.executable, "-m", "digitknn.benchmark.worker", folder, request],
        cwd=Path(__file__).parents[2],  # finds this same package, installed or not
        env=fair_environment(threads),
        capture_output=True,
        text=True,
    )
    rows = [
        json.loads(line) for line in worker.stdout.splitlines() if line.startswith('{"queries"')
    ]
    for line in worker.stderr.splitlines():
        if line.startswith(SLOWER):  # else the time would be put down to the wrong code
            say_once(line)
    last_words = (worker.stderr.strip().splitlines() or [f"exit status {worker.returncode}"])[-1]
    rows += [{"queries": count, "error": last_words} for count in counts[len(rows) :]]
    return [Timing(peer.name, device, peer.exact, **row) for row in rows]
