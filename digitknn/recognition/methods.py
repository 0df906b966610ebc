"""A method is all that "near" and "sure" mean. There are two: plain pixels, and shape."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from digitknn._utils.constants import MethodName
from digitknn.errors import check_choice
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


def find_method(method: MethodName | Method) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("method", method, MethodName)
    return METHODS[method]
