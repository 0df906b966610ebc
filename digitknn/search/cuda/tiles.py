"""The tile that the product takes on each architecture.

They are chosen from what the compiler reports (shared memory, registers, no spills), and are not
timed. `scripts/gpu` times all CANDIDATES on a card and prints the line to put here.
"""

from typing import NamedTuple

import torch

OLDEST = (8, 0)  # the first compute capability for which Triton multiplies int8 on tensor cores


class Tile(NamedTuple):
    queries: int
    references: int
    depth: int
    warps: int
    stages: int


# By compute capability. Larger tiles read less from the L2 cache, but only Hopper's instructions
# leave the registers for them. A card that is not listed takes the tile of sm_86.
TILES = {
    (8, 0): Tile(queries=128, references=128, depth=128, warps=8, stages=4),
    (8, 6): Tile(queries=128, references=128, depth=128, warps=8, stages=3),  # 99 KB to share
    (9, 0): Tile(queries=128, references=256, depth=128, warps=8, stages=3),
    (12, 0): Tile(queries=128, references=128, depth=64, warps=8, stages=3),  # two blocks an SM
}
FEW_QUERIES = 32
FLAT = Tile(queries=16, references=128, depth=128, warps=4, stages=4)  # for so few

CANDIDATES = [
    Tile(queries, references, depth, warps, stages)
    for queries, references, warps in [
        (64, 128, 4),
        (128, 128, 4),
        (128, 128, 8),
        (128, 256, 8),
        (256, 128, 8),
    ]
    for depth, stages in [(64, 3), (64, 5), (128, 2), (128, 3), (128, 4)]
]


def capability(device: torch.device) -> tuple[int, int]:
    """Triton's interpreter runs on the CPU, and can do what any card can."""
    return torch.cuda.get_device_capability(device) if device.type == "cuda" else (8, 6)


def tile_for(device: torch.device) -> Tile:
    return TILES.get(capability(device), TILES[8, 6])
