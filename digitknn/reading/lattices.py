"""Lines -> lattices: the runs of pieces that were searched, and what the k-NN found for each."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from digitknn.preprocessing.normalize import scale_and_centre_all
from digitknn.preprocessing.rendering import INK
from digitknn.reading.candidates import Candidates, find_candidates
from digitknn.reading.costs import Terms, terms_of
from digitknn.reading.evidence import Evidence, Judge
from digitknn.reading.guesses import Layout
from digitknn.reading.lines import Line
from digitknn.reading.strips import cut_strip

RUNS_PER_BATCH = 10_000
# A connected component is plainly one digit, and is not cut up, if it is so near to digits, has so
# much of their vote, and is at least so high.
PLAIN_DISTANCE, PLAIN_SHARE, PLAIN_HEIGHT = 140_000, 0.8, 0.6
# Of the digits that are read by cutting, 99% hold less stroke, no wider gap and no more pieces.
CUT_LENGTH, CUT_GAP, CUT_PIECES = 3.7, 0.15, 8

_Unsearched = tuple[Layout, Line, Candidates]


@dataclass(frozen=True, eq=False)
class Lattice:
    """Its edges are `candidates`: first the pieces, and then one run for each row of `evidence`."""

    layout: Layout
    line: Line
    candidates: Candidates
    evidence: Evidence

    @functools.cached_property
    def terms(self) -> Terms:
        return terms_of(self.layout, self.line, self.candidates, self.evidence)


def find_lattices(judge: Judge, lines: Iterable[tuple[Layout, Line]]) -> Iterator[Lattice]:
    """Many lines are searched in one batch. One whose ink fades away in its strip has none."""
    batch, count = list[_Unsearched](), 0
    for layout, line in lines:
        strip = cut_strip(layout, line)
        if (strip.even > INK).any():
            candidates = find_candidates(strip, layout)
            batch.append((layout, line, candidates))
            count += len(candidates.runs)
        if count >= RUNS_PER_BATCH:
            yield from _search(judge, batch)
            batch, count = [], 0
    yield from _search(judge, batch)


def _search(judge: Judge, batch: list[_Unsearched]) -> Iterator[Lattice]:
    """First each component whole; then cut, where that left a doubt."""
    lines = [candidates for _, _, candidates in batch]
    uncut = [np.flatnonzero(c.shapes.cut[c.n_pieces :] == 0) + c.n_pieces for c in lines]
    first = _examine(judge, lines, uncut) if lines else []
    cut = list(map(_worth_cutting, lines, uncut, first))
    found = first
    if any(map(len, cut)):
        found = list(map(Evidence.followed_by, first, _examine(judge, lines, cut)))
    for (layout, line, candidates), whole, parts, evidence in zip(
        batch, uncut, cut, found, strict=True
    ):
        edges = np.concatenate([np.arange(candidates.n_pieces), whole, parts])
        yield Lattice(layout, line, candidates.only(edges), evidence)


def _examine(judge: Judge, lines: Sequence[Candidates], runs: list[np.ndarray]) -> list[Evidence]:
    inks = [
        ink for line, own in zip(lines, runs, strict=True) if len(own) for ink in line.inks(own)
    ]
    return judge.examine(scale_and_centre_all(inks)).split([len(own) for own in runs])


def _worth_cutting(candidates: Candidates, uncut: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The runs that are left, but for those that cut into what is plainly one digit."""
    shapes, n = candidates.shapes, candidates.n_pieces
    is_plain = evidence.to_digits < np.minimum(evidence.to_others, PLAIN_DISTANCE)
    is_plain &= (evidence.shares.max(axis=1) > PLAIN_SHARE) & (shapes.parts[uncut] == 1)
    is_plain &= shapes.height[uncut] > PLAIN_HEIGHT
    is_inside = np.zeros(n + 1, bool)
    for start, stop in candidates.runs[uncut[is_plain]]:
        is_inside[start + 1 : stop] = True
    is_left = (shapes.cut > 0) & ~is_inside[candidates.runs].any(axis=1)
    is_left &= (shapes.length < CUT_LENGTH) & (shapes.gap < CUT_GAP)
    is_left &= np.ptp(candidates.runs, axis=1) <= CUT_PIECES
    return np.flatnonzero(is_left[n:]) + n
