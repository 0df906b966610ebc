"""Choosing between torch and the compiled loops, which give the same results to the last bit."""

from collections.abc import Callable

from torch import Tensor

from digitknn._utils.notices import say_once
from digitknn.devices import first_line
from digitknn.shape import matching, pooling

# Fewer stay in torch, so that reading one picture does not wait for Numba.
MIN_POOLED_IMAGES = 64
MIN_MATCHED_IMAGES = 16


def pool(codes: Tensor) -> Tensor:
    return _run(pooling.pool, codes, MIN_POOLED_IMAGES)


def match(codes: Tensor) -> matching.Matches:
    return _run(matching.match, codes, MIN_MATCHED_IMAGES)


def _run[Result](in_torch: Callable[[Tensor], Result], codes: Tensor, least: int) -> Result:
    if codes.is_cpu and len(codes) >= least:
        try:
            from digitknn.shape.kernels import COMPILED

            result: Result = COMPILED[in_torch](codes)
            return result
        except Exception as error:  # an import or a compiler can fail in any way at all
            say_once(
                f"Comparing shapes more slowly, as Numba raised {type(error).__name__}: "
                f"{first_line(error)}. To get it, run pip install --upgrade numba."
            )
    return in_torch(codes)
