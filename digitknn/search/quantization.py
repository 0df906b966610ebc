"""Recognising bytes that come as other numbers: whole values, or bytes divided by 255."""

from typing import NamedTuple

import torch
from torch import Tensor

VALUES_PER_STEP = {"cpu": 1 << 18, "cuda": 1 << 23}  # a CPU step stays in the cache


class Disguise(NamedTuple):
    """The byte b appears as `values[b]`, which is b / `divisor` as someone rounded it."""

    divisor: int
    values: Tensor

    def remove(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest bytes, and for each row whether it is exactly those bytes in disguise."""
        if rows.dtype == torch.uint8 and self.divisor == 1:
            return rows, rows.new_ones(len(rows), dtype=torch.bool)
        values = self.values.to(rows.device)
        if rows.dtype == torch.float32 and torch.equal(self.values.float().double(), self.values):
            values = values.float()  # the same comparison at half the cost
        nearest = torch.empty_like(rows, dtype=torch.uint8)
        exact = rows.new_empty(len(rows), dtype=torch.bool)
        step = max(1, VALUES_PER_STEP[rows.device.type] // rows.shape[1])
        for start in range(0, len(rows), step):
            part = rows[start : start + step].to(values.dtype)
            whole = (part * self.divisor).add_(0.5).clamp_(0, 255).int()
            gaps = values.index_select(0, whole.view(-1)).view_as(part).sub_(part).abs_()
            nearest[start : start + step], exact[start : start + step] = whole, gaps.amax(1) == 0
        return nearest, exact

    def put_on(self, rows: Tensor) -> Tensor:
        return self.values.to(rows.device)[rows.int()]


def _disguises() -> list[Disguise]:
    single, double = (torch.arange(256, dtype=dtype) for dtype in (torch.float32, torch.float64))
    fractions = (single / 255, double / 255, single * (1 / 255), double * (1 / 255))
    return [Disguise(1, double), *(Disguise(255, values.double()) for values in fractions)]


DISGUISES = _disguises()


def find_bytes(rows: Tensor) -> tuple[Tensor, Disguise] | None:
    """The bytes that all of `rows` really are, if there are such."""
    if rows.dtype == torch.uint8:
        return rows, DISGUISES[0]
    for disguise in DISGUISES:
        if disguise.remove(rows[:8])[1].all():
            nearest, exact = disguise.remove(rows)
            if exact.all():
                return nearest, disguise
    return None
