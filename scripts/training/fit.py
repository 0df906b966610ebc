"""Fits the reader's weights: python -m scripts.training.fit [FOLDER ...]

The weights make each picture's known text as likely as they can among all paths through its
lattice, as for a semi-Markov conditional random field. The pictures are the tuning half of each
folder (see samples.py), and layouts composed from training digits that are held back.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import torch
from scipy.optimize import minimize

from digitknn import InputError, load_mnist
from digitknn.datasets.synthetic import load_synthetic
from digitknn.preprocessing import find_writing
from digitknn.reading import costs
from digitknn.reading.costs import DASH, NOTHING, POINT, SLASH
from digitknn.reading.reader import Reader
from digitknn.recognition.methods import SHAPE
from digitknn.recognition.references import References, ReferenceSet
from scripts.training.references import HELD_BACK
from scripts.training.samples import DIGITS_ONLY, Sample, distorted, load_samples
from scripts.training.writing import write_line
from tests.layouts import KINDS, compose
from tests.scenes import SCENES

LAYOUTS_PER_KIND = 20  # three times as many, but for grids and digits that touch
# Lines in a thin or blurred hand: d is any digit, and ? a letter.
PATTERNS = ("dd.d", "d,dd", "-dd", "-d.d", "dd-d", "d/dd", "ddd", "d000", "d?d", "?dd", "dd?")
LINES_PER_PATTERN = 40
DISTORTED_COPIES = 2
RIDGE = 0.6  # by cross-validation within the tuning half
SYMBOLS = {".": POINT, ",": POINT, "-": DASH, "/": SLASH} | {str(n): n for n in range(10)}


class Lattices(NamedTuple):
    """Of all pictures, one after another. A picture's lines are joined end to end."""

    runs: np.ndarray
    first_runs: np.ndarray
    symbols: np.ndarray
    first_symbols: np.ndarray
    marks_are_free: np.ndarray


def made_up_samples(digits):
    rng, mnist = np.random.default_rng(1), (digits.images.numpy(), digits.labels.numpy())
    for kind in KINDS:
        for _ in range(LAYOUTS_PER_KIND * {"grid": 1, "touching": 8}.get(kind, 3)):
            yield Sample(kind, *compose(kind, digits, rng))
    for scene in SCENES.values():
        for image, label in digits[rng.integers(len(digits), size=5)]:
            yield Sample("scenes", scene(image.numpy()), str(int(label)))
    for pattern in PATTERNS:
        for _ in range(LINES_PER_PATTERN):
            text = "".join(str(rng.integers(10)) if c == "d" else c for c in pattern)
            yield Sample("lines", write_line(rng, mnist, 0.6, text).picture, text)


def gather(samples, reader):
    """The lattices; and for each run its terms, doubts, possible symbols and whether it skips."""
    pages = {}
    for number, sample in enumerate(samples):
        try:
            pages[number] = find_writing(sample.picture)
        except InputError:
            continue
    found, runs, columns, symbols = reader.lattices(pages.values()), [], [], []
    for number, page in pages.items():
        n_pieces, own = 0, []
        for line in page.lines:
            candidates, evidence = next(found)
            order, n = candidates.runs[:, 0].argsort(kind="stable"), candidates.n_pieces
            terms = costs.terms_of(page, line, candidates, evidence)
            doubts = np.pad(costs.doubts(evidence), ((0, 0), (0, NOTHING - 9)))
            table = np.stack(list(terms.values()), axis=1)
            allowed = costs.possible(candidates, evidence)
            order = order[allowed[order].any(axis=1)]
            columns.append((table[order], doubts[order], allowed[order], order < n))
            own.append(candidates.runs[order] + n_pieces)
            n_pieces += n
        runs.append(np.concatenate(own))
        symbols.append([SYMBOLS[c] for c in samples[number].text if c in SYMBOLS])
    lattices = Lattices(
        runs=np.concatenate(runs),
        first_runs=np.cumsum([0, *map(len, runs)]),
        symbols=np.concatenate(symbols).astype(int),
        first_symbols=np.cumsum([0, *map(len, symbols)]),
        marks_are_free=np.array([samples[number].group in DIGITS_ONLY for number in pages]),
    )
    return lattices, list(terms), [np.concatenate([part[n] for part in columns]) for n in range(4)]


@numba.njit
def expected_use(runs, odds, text, is_silent):
    """The summed odds of the paths that spell `text`, and their use of each run and symbol."""
    n = runs[:, 1].max()
    forward, backward = np.zeros((n + 1, len(text) + 1)), np.zeros((n + 1, len(text) + 1))
    forward[0, 0] = backward[n, -1] = 1
    silent, use = (odds * is_silent).sum(axis=1), np.zeros_like(odds)
    for run, (start, stop) in enumerate(runs):
        for i in range(len(text) + 1):
            forward[stop, i] += forward[start, i] * silent[run]
            if i < len(text):
                forward[stop, i + 1] += forward[start, i] * odds[run, text[i]]
    for run in range(len(runs) - 1, -1, -1):
        (start, stop), around = runs[run], 0.0
        for i in range(len(text) + 1):
            backward[start, i] += backward[stop, i] * silent[run]
            around += forward[start, i] * backward[stop, i]
            if i < len(text):
                backward[start, i] += backward[stop, i + 1] * odds[run, text[i]]
                use[run, text[i]] += forward[start, i] * backward[stop, i + 1] * odds[run, text[i]]
        for symbol in range(odds.shape[1]):
            use[run, symbol] += around * odds[run, symbol] * is_silent[symbol]
    return forward[n, -1], use / max(forward[n, -1], 1e-300)


@numba.njit
def loss_and_slopes(lattices, odds, floor):
    """A picture whose text stays less likely than `floor` is given up on: it may be mislabelled."""
    loss, slopes, symbols = 0.0, np.zeros_like(odds), np.arange(NOTHING + 1)
    for n in range(len(lattices.marks_are_free)):
        own = slice(lattices.first_runs[n], lattices.first_runs[n + 1])
        text = lattices.symbols[lattices.first_symbols[n] : lattices.first_symbols[n + 1]]
        is_silent = symbols >= (POINT if lattices.marks_are_free[n] else NOTHING)
        right, right_use = expected_use(lattices.runs[own], odds[own], text, is_silent)
        total, use = expected_use(lattices.runs[own], odds[own], text[:0], symbols >= 0)
        if right > 1e-290 and total < 1e290:
            loss -= np.log(right / total + floor)
            slopes[own] = (right_use - use) * right / (right + floor * total)
        else:
            loss -= np.log(max(floor, 1e-20))
    return loss, slopes


def fit(lattices, terms, doubts, allowed, skips):
    shape = terms.shape[1], len(costs.KINDS)
    kinds = np.eye(shape[1])[costs.KIND_OF]

    def objective(values, floor):
        weights, share_weight = values[:-1].reshape(shape), values[-1]
        by_kind = terms @ weights
        by_symbol = by_kind @ kinds.T + share_weight * doubts
        by_symbol[skips, NOTHING] = by_kind[skips, costs.SKIP]
        loss, slopes = loss_and_slopes(lattices, np.exp(-by_symbol) * allowed, floor)
        slopes_by_kind = slopes @ kinds
        slopes_by_kind[skips] = np.eye(shape[1])[costs.SKIP] * slopes[skips, NOTHING:]
        gradient = np.append(terms.T @ slopes_by_kind, (slopes * doubts).sum())
        return loss + RIDGE * values @ values, gradient + 2 * RIDGE * values

    values = np.append(np.zeros(shape), 1)
    values[: shape[1]] = [-1, -1, 2, 2, 2, 4, 2]
    for floor, steps in ((0.0, 25), (1e-3, 150)):
        result = minimize(objective, values, (floor,), "L-BFGS-B", True, options={"maxiter": steps})
        values = result.x
    print(f"loss {result.fun:.1f}")
    return values[:-1].reshape(shape), values[-1]


def main(folders):
    train, (drawn, others) = load_mnist()[0], load_synthetic()
    sets = [
        ReferenceSet(origin, digits, SHAPE, torch.device("cpu"))
        for origin, digits in (("train", train[:-HELD_BACK]), ("drawn", drawn), ("other", others))
    ]
    samples = [sample for folder in folders for sample in load_samples(folder, held_out=False)]
    rng, numbers = np.random.default_rng(0), [s for s in samples if len(s.text) > 1]
    samples += [distorted(sample, rng) for sample in numbers * DISTORTED_COPIES]
    samples += made_up_samples(train[-HELD_BACK:])
    lattices, names, columns = gather(samples, Reader(References(sets[:2]), References(sets[2:])))
    weights, share_weight = fit(lattices, *columns)
    with costs.WEIGHTS.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["term", *costs.KINDS])
        writer.writerow([costs.SHARE, f"{share_weight:.2f}", *[""] * (len(costs.KINDS) - 1)])
        writer.writerows(
            [name, *(f"{w:.2f}" for w in row)] for name, row in zip(names, weights, strict=True)
        )


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
