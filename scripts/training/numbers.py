"""Fitting the probability that a number was read right, by logistic regression."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from digitknn.reading.choosing import find_rivals, own_measures, rival_measures
from digitknn.reading.drafts import Draft
from digitknn.reading.guesses import NOTHING_ERASED, ONE_DIGIT, Guess
from scripts.training.ramps import joined, ramps_for

RIDGE = 2  # by cross-validation within the tuning half
QUANTILES = 0.005, 0.15, 0.4, 0.7, 0.9, 0.995
# All other measures can only speak against a number. Knowing that keeps the fit from noise.
SPEAK_FOR = {"faintest digit", "lowest digit", "strength of its line", "by itself", "support"}
EITHER_WAY = {"always", "digits", "pixels of its line", "in a drawing"}


class Contest(NamedTuple):
    """All guesses' drafts of one picture."""

    guesses: list[Guess]
    views: list[list[Draft]]
    is_right: np.ndarray


def contest_of(sample, views):
    def is_right(draft, view):
        if sample.is_trap:
            return False
        if sample.comparable(" ".join(each.text for each in view)) == sample.comparable(
            sample.text
        ):
            return True
        return sample.comparable(draft.text) in map(sample.comparable, sample.text.split())

    drafts = [[replace(draft, glyphs=[]) for draft in view.drafts] for view in views]
    labels = np.array([is_right(draft, view) for view in drafts for draft in view], bool)
    return Contest([view.layout.guess for view in views], drafts, labels)


def fit_numbers(contests):
    """The models for a draft by itself, and among its rivals."""
    _, measures, _, labels, weights = _rows(contests)
    alone = _logistic(joined(measures), labels, weights, RIDGE)
    views, measures, rivals, labels, weights = _rows([_as_tried(c, alone) for c in contests])
    among = joined(list(map(rival_measures, views, (alone(m)[:, 0] for m in measures), rivals)))
    has_rivals = np.concatenate([each.any(axis=1) for each in rivals])
    return alone, _logistic(among, labels, weights * has_rivals, RIDGE / 4)


def _as_tried(contest, alone):
    """Without the guesses that the reader would not pay for."""
    if not any(contest.views[:1]):
        return contest
    least = expit(alone(own_measures(contest.views[0])).min())
    is_kept = [
        guess in (contest.guesses[0], ONE_DIGIT, NOTHING_ERASED) or least < guess.tried_under
        for guess in contest.guesses
    ]
    guesses, views = (list(itertools.compress(each, is_kept)) for each in contest[:2])
    sizes = [len(view) for view in contest.views]
    return Contest(guesses, views, contest.is_right[np.repeat(is_kept, sizes)])


def _rows(contests):
    """Each contest's views, measures and rivals; then all drafts' labels and weights."""
    contests = [contest for contest in contests if len(contest.is_right)]
    views = [contest.views for contest in contests]
    measures = [own_measures(list(itertools.chain(*each))) for each in views]
    rivals = list(map(find_rivals, views))
    # Rivals say much the same, so they share their weight. The first guess is the one most judged.
    is_first = np.concatenate([np.arange(len(c.is_right)) < len(c.views[0]) for c in contests])
    n_rivals = np.concatenate([each.sum(axis=1) for each in rivals])
    weights = np.where(is_first, 1, 1 / np.maximum(n_rivals, 1))
    labels = np.concatenate([contest.is_right for contest in contests])
    return views, measures, rivals, labels, weights


def _logistic(measures, labels, weights, ridge):
    model = ramps_for(measures, QUANTILES)
    ramps, signs = model.ramps(measures).astype(float), 2.0 * labels - 1
    ridges = np.where(np.array(model.measures) == "always", 0, ridge)

    def objective(values):
        margins = signs * (ramps @ values)
        loss = ridges @ values**2 / 2 - weights @ log_expit(margins)
        return loss, ridges * values - (weights * signs * expit(-margins)) @ ramps

    def bounds(name):
        if name in EITHER_WAY or name.startswith("guess"):
            return None, None
        return (0, None) if name in SPEAK_FOR else (None, 0)

    start, limits = np.zeros(ramps.shape[1]), list(map(bounds, model.measures))
    values = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=limits).x
    return model._replace(weights=np.float32(values[:, None]))
