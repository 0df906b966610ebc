"""Times one peer, in a process of its own. It prints a line of JSON for each size."""

import itertools
import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from digitknn.benchmark.meters import MemoryMeter, median_seconds, timed
from digitknn.benchmark.peers import PEERS, Searcher

WARM_UP_REFERENCES = 6000
CPU_WARM_UP_QUERIES = 200


def measure(
    folder: Path, name: str, device: str, k: int, counts: list[int]
) -> Iterator[dict[str, Any]]:
    peer = next(each for each in PEERS if each.name == name)
    references, pool, exact = (
        np.load(folder / f"{n}.npy") for n in ("references", "queries", "exact")
    )
    __import__(peer.module)
    if device != "cpu":
        import torch

        torch.cuda.set_device(device)

    def first_use() -> None:
        small = (peer.first_build or peer.build)(references[: max(k, WARM_UP_REFERENCES)], device)
        for count in (1, 64):
            small.search(small.convert(references[:count]), k)

    compile_seconds, _ = timed(first_use, device)
    memory = MemoryMeter(device)
    build_seconds, searcher = timed(partial(peer.build, references, device), device)
    for count in counts:
        # On a card a library may compile or tune for each shape. CPU libraries do not.
        rows = np.arange(min(count, CPU_WARM_UP_QUERIES) if device == "cpu" else count)
        searcher.search(searcher.convert(references.take(rows, axis=0, mode="wrap")), k)
        found: list[np.ndarray] = []
        seconds = median_seconds(_runs(searcher, pool, count, k, device, found))
        indices = np.concatenate(found)[: len(exact)]
        shared = [
            len(set(a) & set(b)) for a, b in zip(indices.tolist(), exact.tolist(), strict=False)
        ]
        yield {
            "queries": count,
            "seconds": seconds,
            "backend": searcher.backend(),
            "agreement": float(np.mean(shared)) / k,
            "compile_seconds": compile_seconds,
            "build_seconds": build_seconds,
            "transfer_seconds": None
            if device == "cpu"
            else _transfer(searcher, pool[:count], k, device),
            "peak_bytes": None if (memory.peak_bytes() or 0) <= 0 else memory.peak_bytes(),
        }


def _runs(
    searcher: Searcher, pool: np.ndarray, count: int, k: int, device: str, found: list[np.ndarray]
) -> Iterator[float]:
    """Each run takes the next queries of the pool. A later lap starts one query further on."""
    for start in itertools.count(0, count):
        rows = np.arange(start, start + count) + start // len(pool)
        queries = searcher.convert(pool.take(rows, axis=0, mode="wrap"))
        seconds, indices = timed(partial(searcher.search, queries, k), device)
        if start < len(pool):
            found.append(np.asarray(indices if device == "cpu" else indices.cpu()))
        yield seconds


def _transfer(searcher: Searcher, queries: np.ndarray, k: int, device: str) -> float:
    """Queries to the card, and indices back."""
    indices = searcher.search(searcher.convert(queries), k)
    there_and_back = partial(timed, lambda: (searcher.convert(queries), indices.cpu()), device)
    return median_seconds(there_and_back()[0] for _ in range(20))


if __name__ == "__main__":
    folder, request = Path(sys.argv[1]), json.loads(sys.argv[2])
    for line in measure(folder, **request):
        print(json.dumps(line), flush=True)
