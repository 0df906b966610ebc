"""Every answer follows from what is shown with it."""

import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hands import ODD_FORMS, drawing_of, straight_drawing

from digitknn import Recognizer
from digitknn.evaluation import evaluate
from digitknn.explain import explain
from digitknn.reports.evaluations import evaluation_report
from digitknn.reports.votes import vote_html


def check_by_hand(html, k):
    """Adds up the weights as they are printed."""
    voters = re.findall(r'"label">(\d+)</b> <span class="weight">×([\d.]+)', html)
    totals = Counter()
    for label, weight in voters:
        totals[label] += Decimal(weight)
    leaders = [label for label, total in totals.items() if total == max(totals.values())]
    tally = dict(re.findall(r'<tr><th>(\d+)</th>.*?"percent">(\d+)%', html, re.DOTALL))
    assert len(voters) == k and tally.keys() == totals.keys()
    assert sum(map(int, tally.values())) == 100
    assert re.search(r'"verdict">(\d+),', html)[1] == leaders[0]  # the nearest, in a tie
    assert ("Tie:" in html) == (len(leaders) > 1)
    assert ("Unsure" in html) == bool(
        re.search("Unsure: (the vote is split|no known digit looks much like it)", html)
    )


def test_every_mistake_in_the_report(recognizer, mnist):
    results = [evaluate(each, mnist[1]) for each in (Recognizer("pixels"), recognizer)]
    articles = evaluation_report(results, "train", "test").split("<article")[1:]
    assert len(articles) == 369 + results[1].errors
    for article in articles:
        check_by_hand(article, 20)


@pytest.mark.parametrize("method", ["pixels", "shape"])
def test_a_hundred_drawings(method):
    recognizer, rng = Recognizer(method), np.random.default_rng(0)
    plain = [straight_drawing(str(n % 10), 0.6, rng) for n in range(40)]
    odd = [drawing_of(form, rng) for _, form in ODD_FORMS.values() for _ in range(20)]
    for drawing in plain + odd:
        for k in (1, 2, 5, 20, 50):
            for digit in recognizer.read(drawing, k=k).digits:
                check_by_hand(vote_html(digit), k)


def test_weights_follow_from_the_scores_shown(recognizer, mnist):
    digits = [r.digits[0] for r in recognizer.read_prepared(mnist[1].images[:400])]
    assert any(digit.close_call for digit in digits)
    for digit in digits:
        first, last = digit.neighbors[0].score, digit.neighbors[-1].score
        for voter in digit.neighbors:
            assert voter.weight == pytest.approx(((last - voter.score) / (last - first)) ** 2)
            assert digit.close_call or voter.score == voter.distance
        assert digit.close_call == any(note.startswith("Re-ranked") for note in digit.account.notes)


def test_the_figure_shows_every_digit_and_voter(recognizer, mnist):
    rows = [np.hstack(list(mnist[1].images[n : n + 13].numpy())) for n in (0, 13)]
    reading = recognizer.read(np.vstack(rows).repeat(2, 0).repeat(2, 1), k=45)
    texts = [text.get_text() for ax in explain(reading).axes for text in ax.texts]
    assert sum(text.startswith("Digit ") for text in texts) == len(reading.digits) == 26
    assert sum(bool(re.match(r"\d ×", text)) for text in texts) == 26 * 45


def test_a_near_tie_shows_enough_decimals(recognizer, mnist):
    (digit,) = next(recognizer.read_prepared(mnist[1].images[:1])).digits
    votes = zip(digit.neighbors, [3] + [7] * 19, [1, 0.5002, 0.5002] + [0] * 17, strict=True)
    vars(digit)["neighbors"] = [voter._replace(label=n, weight=w) for voter, n, w in votes]
    html = vote_html(digit)
    check_by_hand(html, 20)
    assert "×0.5002" in html
