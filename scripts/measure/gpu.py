"""What `digitknn bench` leaves out on a CUDA card."""

import torch

from digitknn import Index, Recognizer
from digitknn.benchmark.meters import MemoryMeter
from scripts.measure.common import TEST, TRAIN, row, seconds


def warm(work):
    work()
    return seconds(work, "cuda")


def measure():
    memory = MemoryMeter("cuda")
    images = TRAIN.images.cuda()
    index = Index(images)
    took = warm(lambda: index.search(images))
    row(f"60,000 queries, {index.backend} (peak {memory.peak_bytes() / 1e6:.0f} MB)", took)
    for method in ("pixels", "shape"):
        card, host = (Recognizer(method, device=device) for device in ("cuda", "cpu"))
        differ = int((card.predict(TEST.images) != host.predict(TEST.images)).sum())
        took = warm(lambda card=card: card.predict(TEST.images))
        row(f"Host bytes to host labels, {method} ({differ} differ from the CPU's)", took)
    references, queries = torch.randn(110_000, 128, device="cuda").split(100_000)
    reals = Index(references)
    peer = warm(lambda: torch.cdist(queries, references).topk(5, largest=False))
    row(
        "100,000 × 128 real values",
        warm(lambda: reals.search(queries, 5)),
        "`cdist` + `topk`",
        peer,
    )
