"""Noticing that two sets store their images differently. Every answer would then be wrong."""

import math

import torch
from torch import Tensor

from digitknn.errors import InputError

N_IMAGES, N_REFERENCES = 48, 3000
# How much nearer a changed sample must come, as the log of the ratio of distances. Over 2,000
# random samples of each size from MNIST's training set, none came so near by chance.
MARGIN, MARGIN_FOR_ONE = 0.05, 0.55
MID_GREY = 128

TURNS = {
    "transposed, as EMNIST's are: swap rows and columns": lambda images: images.mT,
    "mirrored: flip them": lambda images: images.flip(2),
    "upside down: flip them": lambda images: images.flip(1),
    "upside down: turn them": lambda images: images.flip(1, 2),
    "on their side: turn them left": lambda images: images.rot90(1, (1, 2)),
    "on their side: turn them right": lambda images: images.rot90(-1, (1, 2)),
}


def check_alike(
    images: Tensor, references: Tensor, names: tuple[str, str] = ("the images", "the references")
) -> None:
    """Raise if `images` would be far nearer to `references` once inverted, flipped or turned."""
    images, references = _sample(images, N_IMAGES), _sample(references, N_REFERENCES)
    own_paper, their_paper = (float(each[:, [0, -1]].median()) for each in (images, references))
    if abs(own_paper - their_paper) > MID_GREY:
        look = "dark on light" if own_paper > their_paper else "light on dark"
        raise InputError(f"beside {names[1]}, {names[0]} are {look}: use 255 minus each value")
    if len(references) < N_REFERENCES / 10:  # too few to hold every common form
        return
    variants = torch.cat([images, *(turn(images) for turn in TURNS.values())])
    nearest = torch.cdist(variants.flatten(1), references.flatten(1)).amin(dim=1)
    as_given, *turned = nearest.log1p().view(-1, len(images)).mean(dim=1).tolist()
    if as_given - min(turned) > MARGIN + MARGIN_FOR_ONE / math.sqrt(len(images)):
        look = list(TURNS)[turned.index(min(turned))]
        raise InputError(f"beside {names[1]}, {names[0]} look {look}")


def _sample(images: Tensor, count: int) -> Tensor:
    return images[:: math.ceil(len(images) / count)].cpu().float()
