"""What `Recognizer.read` returns: the numbers, and every stage and neighbour behind them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from digitknn._utils.constants import MethodName
from digitknn.recognition.predictions import Prediction

if TYPE_CHECKING:
    from digitknn.preprocessing import Box, Page


UNREAD = "some ink was not read"
Cell = tuple[int, int]  # a row and a column of a ruled table, from 1


class Number(NamedTuple):
    """Digits and marks with no gap between them."""

    text: str
    box: "Box | None"  # None for a prepared image
    reason: str | None  # why it is unsure
    row: int
    digits: list[Prediction]
    cell: Cell | None = None
    rival: str | None = None  # another likely reading, if it is unsure

    @property
    def unsure(self) -> bool:
        return self.reason is not None

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "box": self.box,
            "unsure": self.unsure,
            "reason": self.reason,
            "cell": self.cell,
        }


@dataclass(frozen=True)
class Reading:
    method: MethodName
    numbers: list[Number]  # in reading order
    unread: list["Box"] = field(default_factory=list)  # ink that is no digit, mark, rule or speck
    page: "Page | None" = field(default=None, repr=False)  # the picture and its stages
    table_shape: tuple[int, int] | None = None  # rows and columns, if the page has a ruled table
    unread_cells: frozenset[Cell] = frozenset()

    @classmethod
    def of_one(cls, digit: Prediction, page: "Page | None" = None) -> "Reading":
        number = Number(str(digit.digit), digit.box, digit.reason, 0, [digit])
        return cls(digit.method.name, [number], page=page)

    @property
    def digits(self) -> list[Prediction]:
        return [digit for number in self.numbers for digit in number.digits]

    @property
    def text(self) -> str:
        """Every number, unsure ones too: a space between numbers, and a newline between rows."""
        rows: dict[int, list[str]] = {}
        for number in self.numbers:
            rows.setdefault(number.row, []).append(number.text)
        return "\n".join(" ".join(row) for row in rows.values())

    @property
    def grid(self) -> list[list[str]] | None:
        """The text of every cell of the page's ruled table, or None if it has none."""
        if self.table_shape is None:
            return None
        grid = [[""] * self.table_shape[1] for _ in range(self.table_shape[0])]
        for number in self.numbers:
            if number.cell:
                row, column = number.cell[0] - 1, number.cell[1] - 1
                grid[row][column] = f"{grid[row][column]} {number.text}".lstrip()
        return grid

    @property
    def unsure_cells(self) -> frozenset[Cell]:
        """Those with an unsure number or with unread ink."""
        return self.unread_cells | {n.cell for n in self.numbers if n.cell and n.unsure}

    @property
    def unsure(self) -> bool:
        return bool(self.unread) or any(number.unsure for number in self.numbers)

    @property
    def reason(self) -> str | None:
        """Why it is unsure, or None."""
        doubted = [number for number in self.numbers if number.unsure]
        if len(self.numbers) == 1 and doubted:
            return doubted[0].reason
        reasons = [f"in {number.text}, {number.reason}" for number in doubted[:1]]
        if len(doubted) > 1:
            reasons.append(f"{len(doubted) - 1:,} more of its numbers are unsure")
        if self.unread:
            places = "1 place" if len(self.unread) == 1 else f"{len(self.unread):,} places"
            reasons.append(f"{UNREAD}, in {places}")
        return "; ".join(reasons) or None

    def to_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "text": self.text,
            "unsure": self.unsure,
            "reason": self.reason,
            "numbers": [number.to_json() for number in self.numbers],
            "unread": self.unread,
            "grid": self.grid,
            "digits": [digit.to_json() for digit in self.digits],
        }
