"""What it costs to read a run of pieces as a digit, as a mark, or not at all.

A cost is a weighted sum of named terms: what the k-NN found, and how the ink lies in its line.
The weights are in weights.csv, and `python -m scripts.training.fit` fits them.
"""

import csv
import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from digitknn.preprocessing import Page
from digitknn.preprocessing.candidates import MIN_DIGIT_HEIGHT, Candidates
from digitknn.preprocessing.lines import Line

WEIGHTS = Path(__file__).with_name("weights.csv")
# What a run can be read as: one of the ten digits, or one of these.
POINT, DASH, SLASH, NOTHING = range(10, 14)
# The columns of the weights. A 1 has its own, since any sliver passes for one.
KINDS = ("digit", "one", "point", "dash", "slash", "not a digit", "skip")
KIND_OF = np.array([0, 1, *[0] * 8, 2, 3, 4, 5])
SKIP = KINDS.index("skip")
NEIGHBORS = np.arange(3)  # pieces on each side
SHARE = "the label's share of the vote"


class Evidence(NamedTuple):
    """What the k-NN found for each run. It is 0 for those that were not searched."""

    is_searched: np.ndarray
    images: np.ndarray  # (n, 28, 28)
    distances: np.ndarray  # (n, depth), of the nearest digits
    indices: np.ndarray
    shares: np.ndarray  # (n, 10), of the digits' vote
    to_digits: np.ndarray  # the mean squared distance of the nearest few
    to_others: np.ndarray  # the same, among marks and ink that is not a digit
    mark_shares: np.ndarray  # (n, marks), of the vote among those


def costs_of(
    candidates: Candidates, terms: dict[str, np.ndarray], evidence: Evidence
) -> np.ndarray:
    """(runs, 14): infinite where a run cannot be that."""
    weights, share_weight = _weights(tuple(terms))
    by_kind = np.array(list(terms.values())).T @ weights
    costs = by_kind[:, KIND_OF]
    costs[: candidates.n_pieces, NOTHING] = by_kind[: candidates.n_pieces, SKIP]
    costs[:, :10] += share_weight * doubts(evidence)
    return np.where(possible(candidates, evidence), costs, np.inf)


def doubts(evidence: Evidence) -> np.ndarray:
    return np.asarray(-np.log(evidence.shares + 0.003))


def possible(candidates: Candidates, evidence: Evidence) -> np.ndarray:
    shapes, n_runs = candidates.shapes, len(candidates.runs)
    height, width = shapes.bottom - shapes.top, shapes.right - shapes.left
    is_all = (candidates.runs == [0, candidates.n_pieces]).all(axis=1)
    allowed = np.zeros((n_runs, NOTHING + 1), bool)
    allowed[:, :10] = ((height >= MIN_DIGIT_HEIGHT) | is_all)[:, None]
    allowed[:, POINT] = (shapes.top > -0.2) & (shapes.length < 1) & ~is_all
    allowed[:, DASH] = (height < 0.5) & (width > 0.15) & ~is_all
    allowed[:, SLASH] = (height > 0.9) & (shapes.spread < 0.8) & ~is_all
    allowed[:, NOTHING] = allowed[:, 0]
    allowed[~evidence.is_searched] = False
    allowed[: candidates.n_pieces] = np.arange(NOTHING + 1) == NOTHING
    return allowed


def terms_of(
    page: Page, line: Line, candidates: Candidates, evidence: Evidence
) -> dict[str, np.ndarray]:
    """Lengths are in heights of a digit."""
    shapes, n, (starts, stops) = candidates.shapes, candidates.n_pieces, candidates.runs.T
    height, width = shapes.bottom - shapes.top, shapes.right - shapes.left
    middle, everywhere = (shapes.top + shapes.bottom) / 2, np.ones(len(starts))

    def over(values: np.ndarray, limit: float) -> np.ndarray:
        return np.asarray(np.minimum(np.maximum(values - limit, 0), 1))

    far = np.log(evidence.to_digits.clip(min=20_000) / 100_000) * evidence.is_searched
    unlike = np.log(evidence.to_digits.clip(min=20_000) / evidence.to_others.clip(min=20_000))
    zeros = evidence.shares[:, 0]
    dots, commas, dashes, slashes = evidence.mark_shares.T

    # The writing on either side: is there any, and how far off?
    is_tall = height[:n] > 0.35
    ink = np.concatenate([[0], (shapes.length[:n] * (is_tall + 0.2)).cumsum()])
    is_first, is_last = ink[starts] < 0.5, ink[-1] - ink[stops] < 0.5
    ends = np.maximum.accumulate(np.concatenate([[-np.inf], shapes.right[:n]]))
    beginnings = np.minimum.accumulate(np.append(shapes.left[:n], np.inf)[::-1])[::-1]
    before, after = (
        (shapes.left - ends[starts]).clip(-0.3, 1),
        (beginnings[stops] - shapes.right).clip(-0.3, 1),
    )

    # A slash reaches past its neighbours at both ends, and a point sits at their feet.
    around = np.concatenate([starts[:, None] - NEIGHBORS - 1, stops[:, None] + NEIGHBORS], axis=1)
    counts = (around >= 0) & (around < n) & is_tall[around % n]
    has_neighbors = counts.any(axis=1)
    higher = (
        shapes.top[around % n].min(axis=1, where=counts, initial=9) - shapes.top
    ) * has_neighbors
    lower = (
        shapes.bottom - shapes.bottom[around % n].max(axis=1, where=counts, initial=-9)
    ) * has_neighbors

    left, top, right, bottom = candidates.boxes.T
    inset = np.minimum.reduce([left, top, page.ink.shape[1] - right, page.ink.shape[0] - bottom])
    # What a photo's border cuts is mostly a scrap. A drawing has none.
    may_be_scrap = 0 if page.strokes.is_drawing else 1
    is_only = is_first & is_last & (len(page.lines) == 1)
    smaller = max(0, np.log(page.digit_height / line.height)) if len(page.lines) < 5 else 0
    return {
        "always": everywhere,
        "far from digits": far,
        "very far from digits": over(far, 0.3),
        "nearer to others": unlike,
        "much nearer to others": over(unlike, 0),
        "far, times width": far * width,
        "nearer to others, times width": unlike * width,
        "like a 0": zeros,
        "like a 0, and cut": zeros * (shapes.cut > 0),
        "like a 0, and small": zeros * over(-height, -0.9) * 3,
        "like a 2, 4 or 7, and cut": evidence.shares[:, [2, 4, 7]].sum(axis=1) * (shapes.cut > 0),
        "like a point": dots + commas,
        "like a dash": dashes,
        "like a slash": slashes,
        "height": height.clip(max=1.5),
        "under 0.85 high": over(-height, -0.85),
        "under 0.6 high": over(-height, -0.6),
        "under 0.2 high": 3 * over(-height, -0.2),
        "over 1.1 high": over(height, 1.1),
        "width": width.clip(max=2),
        "under 0.4 wide": over(-width, -0.4),
        "over 0.9 wide": over(width, 0.9),
        "wider than high": over(width / height, 1.1),
        "above the middle": over(-middle, 0),
        "below the middle": over(middle, 0),
        "far below the middle": over(middle, 0.55),
        "top is low": over(shapes.top, -0.35),
        "top is high": over(-shapes.top, 0.55),
        "bottom is high": over(-shapes.bottom, -0.35),
        "bottom is low": over(shapes.bottom, 0.55),
        "higher than its neighbours": 3 * higher.clip(-0.1, 0.3),
        "lower than its neighbours": 3 * lower.clip(-0.1, 0.3),
        "past them at both ends": 8 * np.minimum(higher, lower).clip(-0.1, 0.15),
        "above their feet": over(-lower, 0.15),
        "stroke length": shapes.length.clip(max=5) / 2,
        "hardly any ink": 5 * over(-shapes.length, -0.12),
        "spread": shapes.spread.clip(max=1),
        "slant": shapes.slant.clip(-1, 1),
        "slant either way": np.abs(shapes.slant).clip(max=1),
        "very faint": 4 * over(-shapes.strength, -0.4),
        "faint": 2 * over(-shapes.strength, -0.75),
        "cut": shapes.cut.clip(max=4) / 2,
        "cut at all": shapes.cut > 0,
        "gap inside": 3 * shapes.gap.clip(max=0.5),
        "in parts": (shapes.parts - 1).clip(max=3),
        "gap before": before * ~is_first,
        "gap after": after * ~is_last,
        "apart": np.minimum(before, after) * ~(is_first & is_last),
        "first": is_first,
        "last": is_last,
        "alone in its line": is_first & is_last,
        "alone in the picture": is_only,
        "cut by the border": may_be_scrap * shapes.border.clip(max=3) / 2 * ~is_only,
        "near the border": may_be_scrap * over(-inset / line.height, -0.3) * 3 * ~is_only,
        "in a smaller line": everywhere * min(smaller, 1.2),
        "in a fainter line": everywhere * 2 * max(0, 0.9 - candidates.strip.strength),
        "in a tiny line": everywhere * max(0, 1 - line.height / 12) * 3,
    }


@functools.cache
def _weights(names: tuple[str, ...]) -> tuple[np.ndarray, float]:
    with WEIGHTS.open(encoding="utf-8", newline="") as file:
        rows = {row["term"]: row for row in csv.DictReader(file)}
    weights = [[float(rows[name][kind]) for kind in KINDS] for name in names]
    return np.array(weights), float(rows[SHARE]["digit"])
