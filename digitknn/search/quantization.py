"""Lossless quantization: finding the bytes behind whole numbers, or behind bytes divided by 255."""

from typing import NamedTuple

import torch
from torch import Tensor

VALUES_PER_STEP = {"cpu": 1 << 18, "cuda": 1 << 23}  # a CPU step stays in the cache


class Quantizer(NamedTuple):
    """The byte b stands for `values[b]`, which is b / `divisor` as someone rounded it."""

    divisor: int
    values: Tensor

    def quantize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest bytes, and for each row whether nothing was lost.

        x / 255 and x * (1 / 255) differ in the last bit, and a card computes the one as the other.
        So every way of rounding that divisor counts, this one first.
        """
        if rows.dtype == torch.uint8 and self.divisor == 1:
            return rows, rows.new_ones(len(rows), dtype=torch.bool)
        nearest, lossless = self._quantize(rows)
        for other in QUANTIZERS:
            if other.divisor == self.divisor and other is not self and not lossless.all():
                left = (~lossless).nonzero()[:, 0]
                lossless[left] = other._quantize(rows[left])[1]
        return nearest, lossless

    def dequantize(self, rows: Tensor) -> Tensor:
        return self.values.to(rows.device)[rows.int()]

    def _quantize(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        values = self.values.to(rows.device)
        if rows.dtype == torch.float32 and torch.equal(self.values.float().double(), self.values):
            values = values.float()  # the same comparison at half the cost
        nearest = torch.empty_like(rows, dtype=torch.uint8)
        lossless = rows.new_empty(len(rows), dtype=torch.bool)
        step = max(1, VALUES_PER_STEP[rows.device.type] // rows.shape[1])
        for start in range(0, len(rows), step):
            part = rows[start : start + step].to(values.dtype)
            whole = (part * self.divisor).add_(0.5).clamp_(0, 255).int()
            gaps = values.index_select(0, whole.view(-1)).view_as(part).sub_(part).abs_()
            nearest[start : start + step], lossless[start : start + step] = whole, gaps.amax(1) == 0
        return nearest, lossless


def _quantizers() -> list[Quantizer]:
    double = torch.arange(256, dtype=torch.float64, device="cpu")
    single = double.float()
    fractions = (single / 255, double / 255, single * (1 / 255), double * (1 / 255))
    return [Quantizer(1, double), *(Quantizer(255, values.double()) for values in fractions)]


QUANTIZERS = _quantizers()


def find_bytes(rows: Tensor) -> tuple[Tensor, Quantizer] | None:
    """The bytes that all of `rows` really are, if there are such."""
    if rows.dtype == torch.uint8:
        return rows, QUANTIZERS[0]
    for quantizer in QUANTIZERS:
        if quantizer._quantize(rows[:8])[1].all():
            nearest, lossless = quantizer.quantize(rows)
            if lossless.all():
                return nearest, quantizer
    return None
