"""Letting the k-NN decide which ink of a page is a digit, a mark, or neither."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from digitknn._utils.constants import SIDE
from digitknn.datasets.synthetic import MARKS, NOT_A_DIGIT
from digitknn.preprocessing import Page
from digitknn.preprocessing.candidates import Candidates
from digitknn.preprocessing.lines import Line
from digitknn.reading.best_path import Step, best_path
from digitknn.reading.costs import DASH, NOTHING, POINT, SLASH, Evidence, costs_of, terms_of
from digitknn.recognition.methods import SHAPE
from digitknn.recognition.references import References
from digitknn.search import Neighbors
from digitknn.voting import vote, weigh

VOTERS, OTHER_VOTERS = 40, 8
NEAREST_FEW = 3
RUNS_PER_BATCH = 10_000
# A connected component is plainly one digit, and is not cut up, if it is so near to digits, has so
# much of their vote, and is at least so high.
PLAIN_DISTANCE, PLAIN_SHARE, PLAIN_HEIGHT = 140_000, 0.8, 0.6


class Glyph(NamedTuple):
    """One step of a line's best path."""

    symbol: str  # "0" for any digit, since the vote comes later; a mark; or "" if it is not read
    odds: np.ndarray  # as in `Step`
    box: np.ndarray  # in the page's ink
    height: float  # in heights of the line's digits
    is_cut: bool  # from ink that it touches
    image: np.ndarray
    distances: np.ndarray  # of the nearest digits
    indices: np.ndarray


Lattice = tuple[Candidates, Evidence]


class Reader(NamedTuple):
    """It always compares by shape. A recognizer's own method then votes on the digits it finds."""

    digits: References
    others: References

    def glyphs(self, pages: Sequence[Page]) -> Iterator[list[list[Glyph]]]:
        """For each page, those of each of its lines."""
        lattices = self.lattices(pages)
        for page in pages:
            paths, likeliest, weight = [], None, -np.inf
            for n, (line, lattice) in enumerate(zip(page.lines, lattices, strict=False)):
                paths.append(_glyphs(page, line, *lattice))
                if (own := line.height * lattice[0].strip.strength) > weight:
                    likeliest, weight = (n, line, lattice), own
            if likeliest and not any(glyph.symbol == "0" for path in paths for glyph in path):
                # The likeliest digit, which will be unsure, says more than no answer.
                n, line, lattice = likeliest
                paths[n] = _glyphs(page, line, *lattice, must_read=True)
            yield paths

    def lattices(self, pages: Iterable[Page]) -> Iterator[Lattice]:
        """For each line. Many are searched in one batch: first uncut, then cut where in doubt."""
        lines = itertools.chain.from_iterable(page.candidates() for page in pages)
        while batch := _take(lines):
            self._search(batch, [_uncut(candidates) for candidates, _ in batch])
            self._search(batch, [_worth_cutting(*lattice) for lattice in batch])
            yield from batch

    def _search(self, lattices: list[Lattice], chosen: list[np.ndarray]) -> None:
        """Fills in the evidence for the chosen runs of each."""
        if not any(map(len, chosen)):
            return
        images = np.concatenate(
            [c.images(runs) for (c, _), runs in zip(lattices, chosen, strict=True)]
        )
        vectors = SHAPE.features(torch.from_numpy(images).to(self.digits.device))
        digits, others = (
            self.digits.search(vectors, SHAPE.depth),
            self.others.search(vectors, OTHER_VOTERS),
        )
        found = Evidence(
            is_searched=np.ones(len(images), bool),
            images=images,
            distances=digits.distances.cpu().numpy(),
            indices=digits.indices.cpu().numpy(),
            shares=_shares(self.digits, digits, VOTERS, 10),
            to_digits=_nearness(digits),
            to_others=_nearness(others),
            mark_shares=_shares(self.others, others, OTHER_VOTERS, NOT_A_DIGIT + 1)[
                :, 10:NOT_A_DIGIT
            ],
        )
        start = 0
        for (_, evidence), runs in zip(lattices, chosen, strict=True):
            for column, values in zip(evidence, found, strict=True):
                column[runs] = values[start : start + len(runs)]
            start += len(runs)


def _shares(references: References, found: Neighbors, k: int, n_classes: int) -> np.ndarray:
    labels, weights = (
        references.labels(found.indices[:, :k]),
        weigh(found.distances[:, :k], SHAPE.weights),
    )
    return vote(labels, weights, n_classes, "lowest").shares.cpu().numpy()


def _nearness(found: Neighbors) -> np.ndarray:
    distances = found.distances.cpu().numpy()
    return np.where(distances[:, 0] > 0, distances[:, :NEAREST_FEW].mean(axis=1), 0)


def _take(lines: Iterator[Candidates]) -> list[Lattice]:
    batch, count = [], 0
    while count < RUNS_PER_BATCH and (candidates := next(lines, None)):
        n = len(candidates.runs)
        evidence = Evidence(
            is_searched=np.zeros(n, bool),
            images=np.zeros((n, SIDE, SIDE), np.uint8),
            distances=np.zeros((n, SHAPE.depth)),
            indices=np.zeros((n, SHAPE.depth), np.int64),
            shares=np.zeros((n, 10)),
            to_digits=np.zeros(n),
            to_others=np.zeros(n),
            mark_shares=np.zeros((n, len(MARKS))),
        )
        batch.append((candidates, evidence))
        count += n
    return batch


def _uncut(candidates: Candidates) -> np.ndarray:
    return np.flatnonzero(candidates.shapes.cut[candidates.n_pieces :] == 0) + candidates.n_pieces


def _worth_cutting(candidates: Candidates, evidence: Evidence) -> np.ndarray:
    """The runs that are left, but for those that cut into what is plainly one digit."""
    shapes, n = candidates.shapes, candidates.n_pieces
    is_plain = evidence.to_digits < np.minimum(evidence.to_others, PLAIN_DISTANCE)
    is_plain &= (evidence.shares.max(axis=1) > PLAIN_SHARE) & (shapes.parts == 1)
    is_plain &= shapes.bottom - shapes.top > PLAIN_HEIGHT
    is_inside = np.zeros(n + 1, bool)
    for start, stop in candidates.runs[is_plain]:
        is_inside[start + 1 : stop] = True
    is_left = ~evidence.is_searched & ~is_inside[candidates.runs].any(axis=1)
    return np.flatnonzero(is_left[n:]) + n


def _glyphs(
    page: Page, line: Line, candidates: Candidates, evidence: Evidence, must_read: bool = False
) -> list[Glyph]:
    costs = costs_of(candidates, terms_of(page, line, candidates, evidence), evidence)
    choices = costs.copy()
    choices[:, :10][evidence.shares < evidence.shares.max(axis=1, keepdims=True)] = np.inf
    if page.strokes.is_drawing:  # no blur joins a mark to a digit there
        choices[candidates.shapes.cut > 0, POINT:NOTHING] = np.inf
    if must_read or page.single:
        choices[:, POINT:] += 1000 * candidates.shapes.length[:, None]
        choices[:, :POINT] += 30  # as few digits as will do
    masses = candidates.shapes.length[: candidates.n_pieces]
    path = best_path(candidates.runs, costs, choices, masses)
    return [_glyph(candidates, evidence, step) for step in path]


def _glyph(candidates: Candidates, evidence: Evidence, step: Step) -> Glyph:
    shapes, run = candidates.shapes, step.run
    height, width = shapes.bottom[run] - shapes.top[run], shapes.right[run] - shapes.left[run]
    point = "," if height > max(0.26, 1.35 * width) or height > 0.36 else "."
    symbol = {POINT: point, DASH: "-", SLASH: "/", NOTHING: ""}.get(step.symbol, "0")
    found = (
        column[run].copy() for column in (evidence.images, evidence.distances, evidence.indices)
    )
    return Glyph(symbol, step.odds, candidates.boxes[run], height, shapes.cut[run] > 0, *found)
