"""Times every candidate tile of the Triton product on this card, and names the best."""

from functools import partial

import torch

from digitknn.shape import shape_features
from scripts.measure.common import TRAIN, row, seconds


def measure():
    if torch.cuda.get_device_capability() < (8, 0):
        print("This card takes no Triton kernels.")
        return
    from triton.runtime.errors import OutOfResources

    from digitknn.search.cuda.fused import FusedSearch
    from digitknn.search.cuda.tiles import CANDIDATES

    images, totals = TRAIN.images.cuda(), dict.fromkeys(CANDIDATES, 0.0)
    for name, rows, k in (("pixels", images.flatten(1), 20), ("shape", shape_features(images), 40)):
        search, queries = FusedSearch(rows, 2), rows[:10_000].roll(1, dims=1)
        expected = search.search(queries, k).indices
        for search.tile in list(totals):
            try:
                is_right = torch.equal(search.search(queries, k).indices, expected)
            except OutOfResources:
                print(f"{search.tile} does not fit")
                del totals[search.tile]
                continue
            took = seconds(partial(search.search, queries, k), "cuda")
            row(f"{name}, {search.tile}{'' if is_right else ': WRONG'}", took)
            totals[search.tile] += took if is_right else float("inf")
    best = min(totals, key=totals.get)
    print(f"For TILES in search/cuda/tiles.py: {torch.cuda.get_device_capability()}: {best},")
