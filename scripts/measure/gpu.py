"""What `digitknn bench` leaves out on a CUDA card."""

import itertools
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import torch

from digitknn import Index, Recognizer
from digitknn.benchmark.meters import MemoryMeter, timed
from scripts.measure.common import TEST, TRAIN, drawing, python_in, row, seconds


def warm(work):
    work()
    return seconds(work, "cuda")


def _whole_commands():
    for line, device in itertools.product(("evaluate", "classify one.png"), ("cuda", "cpu")):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "one.png").write_bytes(drawing(0))
            run = partial(
                python_in, Path(folder), "-m", "digitknn", *line.split(), "--device", device
            )
            for turn in ("first", "second"):
                try:
                    row(f"`{line}` on {device}, {turn} run", timed(run)[0])
                except subprocess.CalledProcessError as error:
                    print(f"`{line}` on {device} failed: {error.stderr.splitlines()[-1]}")


def measure():
    memory = MemoryMeter("cuda")
    images = TRAIN.images.cuda()
    index = Index(images)
    took = warm(lambda: index.search(images))
    row(f"60,000 queries, {index.backend} (peak {memory.peak_bytes() / 1e6:.0f} MB)", took)
    for method in ("pixels", "shape"):
        card, host = (Recognizer(method, device=device) for device in ("cuda", "cpu"))
        differ = int((card.predict(TEST.images) != host.predict(TEST.images)).sum())
        row(
            f"`predict`, {method}, from and to the host ({differ} differ from the CPU's)",
            warm(partial(card.predict, TEST.images)),
            "the CPU",
            warm(partial(host.predict, TEST.images)),
        )
        took = warm(partial(card.predict, TEST.images.cuda()))
        row(f"`predict`, {method}, on the card", took)
    _whole_commands()
    references, queries = torch.randn(110_000, 128, device="cuda").split(100_000)
    reals = Index(references)
    peer = warm(lambda: torch.cdist(queries, references).topk(5, largest=False))
    row(
        "100,000 × 128 real values",
        warm(lambda: reals.search(queries, 5)),
        "`cdist` + `topk`",
        peer,
    )
