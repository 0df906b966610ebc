"""Sizes and choices that every layer needs. It imports nothing, so that --help is instant."""

from typing import Literal

SIDE = 28  # pixels, of a prepared image
PIXELS = SIDE * SIDE
IMAGE_SHAPES = ((PIXELS,), (SIDE, SIDE), (1, SIDE, SIDE), (SIDE, SIDE, 1))

MethodName = Literal["pixels", "shape"]
Ties = Literal["nearest", "lowest"]
Metric = Literal["minkowski", "euclidean", "l2", "manhattan", "l1", "cityblock", "cosine"]
