"""The reader's fitted model: sums of piecewise linear functions of named measures.

Each row of a file in `model_files` is a ramp. It rises from 0 to its weight while its measure goes
from `low` to `high`. `python -m scripts.training` chooses both the ramps and the weights.
"""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(__file__).with_name("model_files")
Measures = Mapping[str, np.ndarray]


class Additive(NamedTuple):
    """A generalised additive model (Hastie and Tibshirani, 1986)."""

    measures: list[str]  # of each ramp
    lows: np.ndarray
    highs: np.ndarray
    weights: np.ndarray  # (ramps, outputs)

    def ramps(self, measures: Measures) -> np.ndarray:
        """(n, ramps), each from 0 to 1."""
        values = np.array(list(measures.values()), np.float32)
        places = _places(tuple(measures), tuple(self.measures))
        return np.asarray(((values[places].T - self.lows) / (self.highs - self.lows)).clip(0, 1))

    def __call__(self, measures: Measures) -> np.ndarray:
        return np.asarray(self.ramps(measures) @ self.weights)


class Model(NamedTuple):
    runs: Additive  # the cost of reading a run as each symbol
    votes: Additive  # and more for each digit, by how the vote went for it
    skips: Additive  # the cost of leaving a piece out
    drafts: Additive  # the log odds that a draft of a number is right, by itself
    rivals: Additive  # the same, given the other guesses' drafts at its place


@functools.cache
def load_model() -> Model:
    return Model(*(_read(FOLDER / f"{name}.csv") for name in Model._fields))


def _read(path: Path) -> Additive:
    _, *rows = csv.reader(path.read_text("utf-8").splitlines())
    table = np.array([row[1:] for row in rows], np.float32)
    return Additive([row[0] for row in rows], table[:, 0], table[:, 1], table[:, 2:])


@functools.cache
def _places(given: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    return np.array([given.index(name) for name in wanted])
