"""What `Recognizer.read` returns: every stage and neighbour, for commands and pages to show."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from digitknn._utils.constants import MethodName
from digitknn.recognition.predictions import Prediction

if TYPE_CHECKING:
    from digitknn.preprocessing import Page

CUT_GAIN = 0.7


@dataclass(frozen=True)
class Reading:
    method: MethodName
    digits: list[Prediction]  # in reading order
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


def best_reading(whole: Prediction, cuts: list[list[Prediction]]) -> list[Prediction]:
    """`whole`, unless it can be cut into digits that are all sure and match much better."""

    def mismatch(digits: list[Prediction]) -> float:
        # Any straight sliver passes for a 1, so its good match says little.
        return max(
            digit.ballots.distances.min() * (2 if digit.digit == 1 else 1) for digit in digits
        )

    sure = [cut for cut in cuts if not any(digit.unsure for digit in cut)]
    sure = [cut for cut in sure if any(digit.digit != 1 for digit in cut)]
    best = min(sure, key=mismatch, default=None)
    return best if best and mismatch(best) < CUT_GAIN * whole.ballots.distances.min() else [whole]
