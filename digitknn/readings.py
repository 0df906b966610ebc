"""What `Recognizer.read` returns: every stage and neighbour, for commands and pages to show."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from digitknn.ranking import Answers, Ranking
from digitknn.references import Method, Origin

if TYPE_CHECKING:
    from digitknn.preprocessing import Box, Page

CUT_GAIN = 0.7


class Neighbor(NamedTuple):
    origin: Origin
    index: int  # type: ignore[assignment]  # among the references of that origin
    label: int
    distance: int  # squared, between the method's vectors
    weight: float


@dataclass(frozen=True)
class Digit:
    digit: int
    share: float
    unsure: bool
    close_call: bool
    neighbors: list[Neighbor]
    image: np.ndarray  # the 28×28 bytes that were searched
    neighbor_images: np.ndarray  # (k, 28, 28)
    box: "Box | None" = None
    row: int = 0

    @property
    def nearest(self) -> int:
        return min(neighbor.distance for neighbor in self.neighbors)

    @property
    def votes(self) -> dict[int, float]:
        """Each label's share of the vote, the largest first."""
        whole = sum(neighbor.weight for neighbor in self.neighbors)
        shares: dict[int, float] = {}
        for neighbor in self.neighbors:
            shares[neighbor.label] = shares.get(neighbor.label, 0) + neighbor.weight / whole
        return dict(sorted(shares.items(), key=lambda item: (item[0] != self.digit, -item[1])))

    def to_json(self) -> dict[str, Any]:
        return {
            "digit": self.digit,
            "share": self.share,
            "unsure": self.unsure,
            "close_call": self.close_call,
            "box": self.box,
            "neighbors": [neighbor._asdict() for neighbor in self.neighbors],
        }


@dataclass(frozen=True)
class Reading:
    method: Method
    digits: list[Digit]  # in reading order
    page: "Page | None" = None  # the picture and its stages; None for a prepared image

    @property
    def text(self) -> str:
        """Every digit, unsure ones too, with a newline between rows."""
        rows: dict[int, str] = {}
        for digit in self.digits:
            rows[digit.row] = rows.get(digit.row, "") + str(digit.digit)
        return "\n".join(rows.values())

    def to_json(self) -> dict[str, Any]:
        digits = [digit.to_json() for digit in self.digits]
        return {"method": self.method, "text": self.text, "digits": digits}


def best_reading(whole: Digit, cuts: list[list[Digit]]) -> list[Digit]:
    """`whole`, unless it can be cut into digits that are all sure and match much better."""

    def mismatch(digits: list[Digit]) -> float:
        # Any straight sliver passes for a 1, so its good match says little.
        return max(digit.nearest * (2 if digit.digit == 1 else 1) for digit in digits)

    sure = [cut for cut in cuts if not any(digit.unsure for digit in cut)]
    sure = [cut for cut in sure if any(digit.digit != 1 for digit in cut)]
    best = min(sure, key=mismatch, default=None)
    return best if best and mismatch(best) < CUT_GAIN * whole.nearest else [whole]


def digits_of(ranking: Ranking, answers: Answers) -> Iterator[Digit]:
    """The answers as plain Python values, one image at a time."""
    references, images = ranking.references, ranking.images.cpu().numpy()
    pictures = references.images(answers.neighbors).cpu().numpy()
    voters = answers.neighbor_labels, answers.distances, answers.weights
    places = references.locate(answers.neighbors.cpu().numpy())
    neighbors = zip(*(column.tolist() for column in (*places, *voters)), strict=True)
    verdicts = answers.labels, answers.shares, answers.unsure, answers.close_call
    rows = zip(*(column.tolist() for column in verdicts), neighbors, images, pictures, strict=True)
    for label, share, unsure, close_call, columns, image, neighbor_images in rows:
        nearest = list(map(Neighbor, *columns))
        yield Digit(label, share, unsure, close_call, nearest, image, neighbor_images)
