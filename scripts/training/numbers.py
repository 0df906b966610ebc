"""Fitting the probability that a number was read right, by logistic regression."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from digitknn.reading.choosing import find_rivals, measures_of
from digitknn.reading.drafts import Draft
from scripts.training.ramps import joined, ramps_for

RIDGE = 6  # by cross-validation within the tuning half
QUANTILES = 0.01, 0.25, 0.6, 0.9, 0.99
# What wins matters more than how likely each is, so a right draft is also set against its rivals.
RANKING = 1


class Contest(NamedTuple):
    """All guesses' drafts of one picture."""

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
    return Contest(drafts, np.array([is_right(d, view) for view in drafts for d in view], bool))


def fit_numbers(contests):
    """The first guess is also judged alone, as it is before the others are paid for."""
    measures, labels, weights, pairs, count = [], [], [], [], 0
    for contest in contests:
        for views in (contest.views[:1], contest.views):
            if drafts := [draft for view in views for draft in view]:
                are_rivals, is_right = find_rivals(views), contest.is_right[: len(drafts)]
                measures.append(measures_of(drafts, are_rivals))
                labels.append(is_right)
                weights.append(1 / np.sqrt(1 + are_rivals.sum(axis=1)))  # rivals say much the same
                pairs.append(np.argwhere(are_rivals & (is_right[:, None] > is_right)) + count)
                count += len(drafts)
    measures, labels, weights = joined(measures), np.concatenate(labels), np.concatenate(weights)
    (winners, losers), model = np.concatenate(pairs).T, ramps_for(measures, QUANTILES)
    ramps, signs = model.ramps(measures).astype(float), 2.0 * labels - 1
    pair_weights = RANKING / np.bincount(winners)[winners] * weights[winners]

    def objective(values):
        scores = ramps @ values
        margins = scores[winners] - scores[losers]
        loss = -weights @ log_expit(signs * scores) - pair_weights @ log_expit(margins)
        pulls = pair_weights * expit(-margins)
        by_score = np.bincount(losers, pulls, count) - np.bincount(winners, pulls, count)
        by_score -= weights * signs * expit(-signs * scores)
        return loss + RIDGE * values @ values / 2, by_score @ ramps + RIDGE * values

    values = minimize(objective, np.zeros(ramps.shape[1]), method="L-BFGS-B", jac=True).x
    return model._replace(weights=np.float32(values[:, None]))
