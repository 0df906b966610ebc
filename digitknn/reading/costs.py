"""What it costs to read a run of pieces as a digit, as a mark, or not at all.

A cost is a negative log probability, up to a constant. It is a fitted function of named measures:
what the k-NN found, and how the ink lies in its line. Lengths are in heights of a digit.
"""

from typing import NamedTuple

import numpy as np

from digitknn.reading.candidates import MAX_MARK_HEIGHT, MIN_DIGIT_HEIGHT, Candidates
from digitknn.reading.evidence import Evidence
from digitknn.reading.guesses import Layout
from digitknn.reading.lines import Line
from digitknn.reading.model import Measures, Model

# What a run can be read as. A comma is a point with a tail, and "" is ink that is not read.
SYMBOLS = [*"0123456789", ".", "-", "/", ""]
POINT, DASH, SLASH, NOTHING = range(10, 14)

NO_VOTES = 0.003  # the share that a digit without a voter is taken to have
NEIGHBORS = np.arange(3)  # pieces on each side
TALL = 0.35  # a lower piece is no neighbour to compare with
LOW_INK = 0.2  # and so much of its ink counts as writing
SOME_INK = 0.5  # of stroke; with less on one side, a run is the first or the last
FEET, DOT = 0.25, 0.25  # below the line's middle; and the size of a dot, at most
FEW_LINES = 5  # on a fuller page, a small line is no scrap but other writing
# The bounds of what a mark can be.
HIGHEST_POINT, LONGEST_POINT = -0.2, 1
SHORTEST_DASH, LONGEST_DASH = 0.15, 1.5  # a longer one underlines two digits or more
SHORTEST_SLASH, THICKEST_SLASH = 0.9, 0.8


class Terms(NamedTuple):
    """All that the costs of one line depend on. The first of its edges are the skips."""

    skips: Measures
    runs: Measures
    votes: Measures  # ten values for each run
    is_possible: np.ndarray  # (edges, 14)


def costs_of(terms: Terms, model: Model) -> np.ndarray:
    """(edges, 14)"""
    costs = join_costs(model.skips(terms.skips), model.runs(terms.runs), model.votes(terms.votes))
    return np.where(terms.is_possible, costs, np.inf)


def join_costs(skips: np.ndarray, runs: np.ndarray, votes: np.ndarray) -> np.ndarray:
    costs = np.concatenate([skips.repeat(len(SYMBOLS), axis=1), runs], dtype=float)
    costs[len(skips) :, :10] += votes.reshape(-1, 10)
    return costs


def terms_of(layout: Layout, line: Line, candidates: Candidates, evidence: Evidence) -> Terms:
    n, shapes = candidates.n_pieces, candidates.shapes
    lying = _shape(candidates) | _among_neighbors(candidates) | _on_page(layout, line, candidates)
    in_drawing = layout.page.found.is_drawing
    lying["ink, in a drawing"] = (lying["ink"] + 1) * in_drawing  # a drawing has no dirt
    dots = _loose_dots(candidates)
    far, unlike = np.log(evidence.to_digits), np.log(evidence.to_digits / evidence.to_others)
    points, commas, dashes, slashes = evidence.mark_shares.T
    found = {
        "far from digits": far,
        "nearer to others": unlike,
        "nearer to others, times width": unlike * shapes.width[n:],
        "nearer to others, if cut": unlike * (shapes.cut[n:] > 0),
        "share of the winner": evidence.shares.max(axis=1),
        "like a point": points + commas,
        "like a dash": dashes,
        "like a slash": slashes,
        "holds a loose dot": dots,
        "holds a loose dot, in a drawing": dots * in_drawing,
    }
    nearest = evidence.to_each_digit.min(axis=1, keepdims=True)
    return Terms(
        skips={name: values[:n] for name, values in lying.items()},
        runs={name: values[n:] for name, values in lying.items()} | found,
        votes={
            "negative log share": -np.log(evidence.shares.ravel() + NO_VOTES),
            "further than the nearest": np.log(evidence.to_each_digit / nearest).ravel(),
        },
        is_possible=_possible(candidates, in_drawing, lying["first"] | lying["last"]),
    )


def _loose_dots(candidates: Candidates) -> np.ndarray:
    """For each run of several pieces: the strength of those that may be a point by themselves."""
    shapes, n = candidates.shapes, candidates.n_pieces
    is_dot = (shapes.top[:n] > 0) & (shapes.cut[:n] == 0) & (shapes.length[:n] < LONGEST_POINT)
    before = np.append(0, (is_dot * shapes.strength[:n]).cumsum())
    starts, stops = candidates.runs[n:].T
    return np.asarray((before[stops] - before[starts]) * (stops - starts > 1))


def _possible(candidates: Candidates, in_drawing: bool, is_at_end: np.ndarray) -> np.ndarray:
    shapes, n = candidates.shapes, candidates.n_pieces
    is_all = (candidates.runs == [0, n]).all(axis=1)
    # A mark needs digits beside it. In a drawing, no blur joins it to one.
    may_be_mark = ~is_all & ((shapes.cut == 0) | (not in_drawing))
    allowed = np.empty((len(is_all), len(SYMBOLS)), bool)
    allowed[:] = ((shapes.height >= MIN_DIGIT_HEIGHT) | is_all)[:, None]
    if in_drawing:  # its strokes never break up, so a dot beside a digit's foot is none of them
        is_dot = (shapes.top > FEET) & (np.maximum(shapes.height, shapes.width) < DOT)
        is_dot, (starts, stops) = (is_dot & (shapes.cut == 0))[:n], candidates.runs.T
        allowed[(is_dot[starts] | is_dot[stops - 1]) & ~is_all, :POINT] = False
    allowed[:, POINT] = (shapes.top > HIGHEST_POINT) & (shapes.length < LONGEST_POINT)
    allowed[:, DASH] = (shapes.height < MAX_MARK_HEIGHT) & (shapes.width > SHORTEST_DASH)
    allowed[:, DASH] &= shapes.width < LONGEST_DASH
    allowed[:, SLASH] = (shapes.height > SHORTEST_SLASH) & (shapes.spread < THICKEST_SLASH)
    allowed[:, SLASH] &= ~is_at_end
    allowed[:, POINT:NOTHING] &= may_be_mark[:, None]
    allowed[:n] = np.arange(len(SYMBOLS)) == NOTHING
    return allowed


def _shape(candidates: Candidates) -> dict[str, np.ndarray]:
    shapes = candidates.shapes
    return {
        "always": np.ones(len(shapes.top)),
        "height": shapes.height,
        "width": shapes.width,
        "width over height": shapes.width / shapes.height,
        "top": shapes.top,
        "middle": (shapes.top + shapes.bottom) / 2,
        "bottom": shapes.bottom,
        "stroke length": shapes.length,
        "ink": shapes.length * shapes.strength,
        "strength": shapes.strength,
        "pen": shapes.pen,
        "spread": shapes.spread,
        "slant": shapes.slant,
        "cut": shapes.cut,
        "cut at all": shapes.cut > 0,
        "gap inside": shapes.gap,
        "parts": shapes.parts,
    }


def _among_neighbors(candidates: Candidates) -> dict[str, np.ndarray]:
    shapes, n, (starts, stops) = candidates.shapes, candidates.n_pieces, candidates.runs.T
    is_tall = shapes.height[:n] > TALL
    ink = np.append(0, (shapes.length[:n] * (is_tall + LOW_INK)).cumsum())
    is_first, is_last = ink[starts] < SOME_INK, ink[-1] - ink[stops] < SOME_INK
    ends = np.maximum.accumulate(np.append(-np.inf, shapes.right[:n]))
    beginnings = np.minimum.accumulate(np.append(shapes.left[:n], np.inf)[::-1])[::-1]
    before = (shapes.left - ends[starts]).clip(-1, 1)
    after = (beginnings[stops] - shapes.right).clip(-1, 1)

    # A slash reaches past its neighbours at both ends, and a point sits at their feet.
    around = np.concatenate([starts[:, None] - NEIGHBORS - 1, stops[:, None] + NEIGHBORS], axis=1)
    counts = (around >= 0) & (around < n) & is_tall[around % n]
    tops = shapes.top[around % n].min(axis=1, where=counts, initial=np.inf)
    feet = shapes.bottom[around % n].max(axis=1, where=counts, initial=-np.inf)
    higher = np.where(counts.any(axis=1), tops - shapes.top, 0)
    lower = np.where(counts.any(axis=1), shapes.bottom - feet, 0)
    return {
        "higher than its neighbours": higher,
        "lower than its neighbours": lower,
        "past them at both ends": np.minimum(higher, lower),
        "gap before": before * ~is_first,
        "gap after": after * ~is_last,
        "apart": np.minimum(before, after) * ~(is_first & is_last),
        "first": is_first,
        "last": is_last,
        "strength, if first": shapes.strength * is_first,
        "pen, if first": shapes.pen * is_first,
        "alone in its line": is_first & is_last,
    }


def _on_page(layout: Layout, line: Line, candidates: Candidates) -> dict[str, np.ndarray]:
    (height, width), (left, top, right, bottom) = layout.ink.shape, candidates.boxes.T
    everywhere, n = np.ones(len(left)), candidates.n_pieces
    is_only = (candidates.runs == [0, n]).all(axis=1) & (len(layout.lines) == 1)
    # What a photo's border cuts is mostly a scrap. A drawing has none.
    may_be_scrap = ~is_only & (not layout.page.found.is_drawing)
    inset = np.minimum.reduce([left, top, width - right, height - bottom]) / line.height
    smaller = np.log(layout.digit_height / line.height) if len(layout.lines) < FEW_LINES else 0
    return {
        "alone in the picture": is_only,
        "in a drawing": everywhere * layout.page.found.is_drawing,
        "cut by the border": may_be_scrap * candidates.shapes.border,
        "near the border": may_be_scrap * (1 - inset).clip(0),
        "in a smaller line": everywhere * smaller,
        "strength of its line": everywhere * min(candidates.strip.strength, 1),
        "pixels of its line": everywhere * np.log(line.height),
    }
