"""A lattice -> its best path, as glyphs: ink with the symbol that it is read as."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from digitknn.reading.costs import NOTHING, POINT, SYMBOLS, costs_of
from digitknn.reading.lattices import Lattice
from digitknn.reading.model import Model
from digitknn.reading.paths import any_text, cheapest_paths, posteriors

# In heights of a digit: a point that is so high, or so high and so slender, is a comma.
COMMA_HEIGHT, SLENDER_COMMA_HEIGHT, SLENDER = 0.36, 0.26, 1.35
# A pattern or a label that is too short must not be met by leaving out what does not suit it.
LEAVING_OUT = 3  # the extra cost, for a stroke as long as a digit is high


@dataclass(frozen=True, eq=False)
class Scored:
    """A lattice with its costs."""

    lattice: Lattice
    costs: np.ndarray  # (edges, 14)
    by_piece: np.ndarray  # (pieces, 14): the probability that each is part of each symbol


class Glyph(NamedTuple):
    """An edge of a lattice, read as one symbol."""

    scored: Scored
    edge: int
    symbol: int

    @property
    def lattice(self) -> Lattice:
        return self.scored.lattice

    @property
    def is_digit(self) -> bool:
        return self.symbol < POINT

    @property
    def text(self) -> str:
        if self.symbol != POINT:
            return SYMBOLS[self.symbol]
        height, width = self.measure("height"), self.measure("width")
        has_tail = height > min(COMMA_HEIGHT, max(SLENDER_COMMA_HEIGHT, SLENDER * width))
        return "," if has_tail else "."

    @property
    def box(self) -> np.ndarray:
        """In the page's ink."""
        return np.asarray(self.lattice.candidates.boxes[self.edge])

    @property
    def size(self) -> float:
        """The height of its line's digits, in the same pixels."""
        return self.lattice.line.height

    @property
    def row(self) -> int:
        """Of its lattice's evidence. A piece that is skipped has none."""
        return self.edge - self.lattice.candidates.n_pieces

    def measure(self, name: str) -> float:
        """One of its `Shapes`."""
        return float(getattr(self.lattice.candidates.shapes, name)[self.edge])

    @property
    def pieces(self) -> slice:
        return slice(*self.lattice.candidates.runs[self.edge])

    def probabilities(self) -> np.ndarray:
        """Of each symbol at this place, among all ways to read its line."""
        masses = self.lattice.candidates.shapes.length[self.pieces]
        return np.asarray(masses @ self.scored.by_piece[self.pieces] / masses.sum())


def score(lattice: Lattice, model: Model) -> Scored:
    runs, costs = lattice.candidates.runs, costs_of(lattice.terms, model)
    probabilities = posteriors(runs, costs)
    # A piece has the symbols of all runs that hold it.
    changes = np.zeros((lattice.candidates.n_pieces + 1, len(SYMBOLS)))
    np.add.at(changes, runs[:, 0], probabilities)
    np.subtract.at(changes, runs[:, 1], probabilities)
    return Scored(lattice, costs, changes.cumsum(axis=0)[:-1].clip(0, 1))


def best_glyphs(scored: Scored) -> list[Glyph]:
    """A run that is read as a digit is the digit that wins its vote."""
    lattice, n = scored.lattice, scored.lattice.candidates.n_pieces
    winners = lattice.evidence.shares.argmax(axis=1)
    if lattice.layout.guess.is_one_digit:
        return [Glyph(scored, n, int(winners[0]))]
    costs = scored.costs.copy()
    costs[n:, :POINT][winners[:, None] != np.arange(POINT)] = np.inf
    _, path = next(cheapest_paths(any_text(lattice.candidates.runs, costs), costs, n))
    return [Glyph(scored, edge, symbol) for edge, symbol in path]


def unread(glyph: Glyph) -> Glyph:
    return glyph._replace(symbol=NOTHING)


class Stretch(NamedTuple):
    """The part of some lattices that some glyphs cover, joined end to end into one."""

    runs: np.ndarray
    costs: np.ndarray
    origins: list[tuple[Scored, int]]  # of each edge

    @classmethod
    def under(cls, glyphs: list[Glyph]) -> "Stretch":
        runs, costs, origins, end = [], [], [], 0
        for scored in dict.fromkeys(glyph.scored for glyph in glyphs):
            all_runs, shapes = scored.lattice.candidates[:2]
            own = all_runs[[glyph.edge for glyph in glyphs if glyph.scored is scored]]
            edges = np.flatnonzero((all_runs[:, 0] >= own.min()) & (all_runs[:, 1] <= own.max()))
            runs.append(all_runs[edges] - own.min() + end)
            lost = (shapes.length * shapes.strength)[edges, None] * (np.array(SYMBOLS) == "")
            costs.append(scored.costs[edges] + LEAVING_OUT * lost)
            origins += [(scored, edge) for edge in edges.tolist()]
            end += np.ptp(own)
        return cls(np.concatenate(runs), np.concatenate(costs), origins)

    @property
    def n_pieces(self) -> int:
        return int(self.runs.max())

    def glyphs(self, path: list[tuple[int, int]]) -> list[Glyph]:
        return [Glyph(*self.origins[edge], symbol) for edge, symbol in path]

    def readings(self) -> Iterator[tuple[float, list[Glyph]]]:
        """Every way to read it, with its cost, cheapest first."""
        for cost, path in cheapest_paths(
            any_text(self.runs, self.costs), self.costs, self.n_pieces
        ):
            yield cost, self.glyphs(path)
