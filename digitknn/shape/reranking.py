"""Re-ranking close calls: elastic matching, and a correction for hubness."""

import torch
from torch import Tensor

from digitknn.devices import cpu_if_card_is_full
from digitknn.shape.edges import edge_codes
from digitknn.shape.fastest import match

ELASTIC_POWER = 0.45
LOCAL_NEIGHBORS = 2


def rerank_scores(
    images: Tensor, distances: Tensor, candidates: Tensor, features: Tensor, hubness_power: float
) -> Tensor:
    """Better scores than `distances`, (n, c), for each image's candidates. Lower is nearer.

    `candidates` are their images, (n, c, 28, 28), and `features` their vectors.
    """
    elastic = cpu_if_card_is_full(
        lambda device: elastic_distances(images.to(device), candidates.to(device)), images.device
    ).to(images.device)
    geometric_mean = distances.double() ** (1 - ELASTIC_POWER) * elastic**ELASTIC_POWER
    return geometric_mean / _local_scale(features) ** hubness_power


def elastic_distances(images: Tensor, candidates: Tensor) -> Tensor:
    """The image distortion model (Keysers and others, 2007), from (n, 28, 28) to (n, c, 28, 28).

    Each patch of an image's edges takes its best match nearby in the candidate.
    """
    both = torch.cat([images[:, None], candidates], dim=1)
    costs, totals = match(edge_codes(both.flatten(0, 1)).view(both.shape))
    shares = costs.sum(dim=1, dtype=torch.float64) / totals
    # An image's cost against itself is -|a|², the term that the costs leave out.
    return (shares[:, 1:] - shares[:, :1]).clamp_(min=0)


def _local_scale(features: Tensor) -> Tensor:
    """How far each of (n, c, width) candidates is from its nearest fellows.

    A hub, a digit in a dense region, is near to many queries whatever they are. Dividing by this
    is local scaling (Zelnik-Manor and Perona, 2004).
    """
    rows = features.float()  # a vector's length is 1,000, so float32 holds the products exactly
    products = torch.bmm(rows, rows.mT, out=rows.new_empty(*rows.shape[:2], rows.shape[1]))
    norms = products.diagonal(dim1=1, dim2=2)
    between = (norms[:, :, None] + norms[:, None]).sub_(products, alpha=2)
    nearest = between.topk(min(LOCAL_NEIGHBORS + 1, rows.shape[1]), dim=2, largest=False).values
    scales = nearest.sum(dim=2, dtype=torch.float64)
    # Drawn towards the mean, so that duplicates are not infinitely dense.
    return scales.add(scales.mean(dim=1, keepdim=True), alpha=0.75).add_(1)
