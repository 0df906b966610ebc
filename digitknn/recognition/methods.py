"""A method is all that "near" and "sure" mean. There are two: plain pixels, and shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from digitknn._utils.constants import MethodName, Metric
from digitknn.errors import InputError, check_choice
from digitknn.search.metrics import power_of
from digitknn.shape import shape_features
from digitknn.voting import Weights


@dataclass(frozen=True)
class Reranking:
    """Close calls are ranked again, by a slower and better distance."""

    voters: int  # whose vote decides, whatever k is, whether an image is a close call
    close_call_share: float
    hubness_power: float


@dataclass(frozen=True)
class Method:
    name: MethodName
    features: Callable[[Tensor], Tensor]  # uint8 (n, 28, 28) -> uint8 (n, width)
    metric: Metric
    weights: Weights
    depth: int  # at least so many candidates are fetched, and re-ranked if there is re-ranking
    reranking: Reranking | None
    unsure_share: float  # an answer with no more of the vote than this is unsure
    unsure_distance: float  # and so is one with no reference this near
    taught_scale: float  # a taught example ranks as if its distance were this much of the true one

    def search_depth(self, k: int, n_references: int) -> int:
        return min(max(k, self.depth), n_references)


def pixel_features(images: Tensor) -> Tensor:
    return images.flatten(1)


PIXELS = Method(
    name="pixels",
    features=pixel_features,
    metric="euclidean",
    weights="uniform",
    depth=1,
    reranking=None,
    unsure_share=0.5,
    unsure_distance=3_000_000,
    taught_scale=1,
)
# Chosen by leave-one-out on MNIST's training set; docs/shape.md has the figures.
SHAPE = Method(
    name="shape",
    features=shape_features,
    metric="euclidean",
    weights="margin",
    depth=40,
    reranking=Reranking(voters=20, close_call_share=0.98, hubness_power=0.3),
    unsure_share=0.9,
    unsure_distance=170_000,
    # A few examples could not otherwise outvote a crowd of 60,000. At 0.6 they began to change
    # the answers for other people's digits.
    taught_scale=0.7,
)
METHODS = {method.name: method for method in (PIXELS, SHAPE)}


# Each leaves as many training digits with nothing near as the Euclidean limit does.
OTHER_METRICS: dict[Metric, float] = {"manhattan": 18_800, "cosine": 0.255}


def find_method(method: MethodName | Method | None, metric: Metric | None = None) -> Method:
    """A metric implies the pixel method."""
    if isinstance(method, Method):
        return method
    method = method or ("shape" if metric is None else "pixels")
    check_choice("method", method, MethodName)
    if metric is None or (metric != "cosine" and power_of(metric, p=2) == 2):
        return METHODS[method]
    if method != "pixels":
        raise InputError(f"the {method} method has its own distance: use pixels for {metric}")
    metric = "cosine" if metric == "cosine" else "manhattan"
    return replace(PIXELS, metric=metric, unsure_distance=OTHER_METRICS[metric])
