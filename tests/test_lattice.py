"""The parts of the reader, each by itself."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hands import straight_drawing
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from digitknn.reading import seams
from digitknn.reading.choosing import find_rivals, rival_measures
from digitknn.reading.model import Additive
from digitknn.reading.paths import any_text, cheapest_paths, posteriors, spelling
from digitknn.reading.writing import find_writing


def every_path(runs, costs, start=0):
    if start == runs.max():
        yield 0, []
    for edge, symbol in np.argwhere(np.isfinite(costs) & (runs[:, :1] == start)).tolist():
        for cost, rest in every_path(runs, costs, runs[edge, 1]):
            yield cost + costs[edge, symbol], [(edge, symbol), *rest]


def random_lattice(n, seed):
    rng = np.random.default_rng(seed)
    runs = rng.permutation(np.array(list(itertools.combinations(range(n + 1), 2))))
    costs = np.full((len(runs), 14), np.inf)
    costs[:, [1, 7, 10, 13]] = rng.uniform(-2, 5, (len(runs), 4))
    return runs, costs


@given(st.integers(1, 4), st.integers(0, 1000))
def test_paths_come_cheapest_first(n, seed):
    runs, costs = random_lattice(n, seed)
    found, expected = (
        list(cheapest_paths(any_text(runs, costs), costs, n)),
        sorted(every_path(runs, costs)),
    )
    assert [path for _, path in found] == [path for _, path in expected]
    assert [cost for cost, _ in found] == pytest.approx([cost for cost, _ in expected])


@given(st.integers(1, 4), st.integers(0, 1000))
def test_posteriors_weigh_every_path(n, seed):
    runs, costs = random_lattice(n, seed)
    expected, total = np.zeros_like(costs), 0
    for cost, path in every_path(runs, costs):
        expected[tuple(zip(*path, strict=True))] += np.exp(-cost)
        total += np.exp(-cost)
    np.testing.assert_allclose(posteriors(runs, costs), expected / total, atol=1e-12)


@given(st.integers(2, 4), st.integers(0, 1000), st.booleans())
def test_forced_alignment_takes_just_the_paths_that_spell_the_text(n, seed, marks_are_free):
    (runs, costs), silent = random_lattice(n, seed), (10, 13) if marks_are_free else (13,)
    graph = spelling(runs, costs, [7, 1], marks_are_free)
    assert [path for _, path in cheapest_paths(graph, costs, 3 * n + 2)] == [
        path
        for _, path in sorted(every_path(runs, costs))
        if [symbol for _, symbol in path if symbol not in silent] == [7, 1]
    ]


def test_a_ramp_rises_between_its_ends():
    weights = np.array([[2.0], [-4.0], [1.0]])
    model = Additive(["a", "a", "b"], np.array([0, 1, 0]), np.array([1, 3, 1]), weights)
    found = model({"b": np.array([0, 0, 0, 1]), "a": np.array([-5, 0.5, 2, 9])})
    assert found[:, 0].tolist() == [0, 1, 0, -1]


def test_a_seam_follows_the_thinnest_place():
    ink = np.ones((40, 41), np.float32)
    for y in range(40):  # a slanted gap, with one bridge
        ink[y, 14 + y // 4 : 17 + y // 4] = y == 30
    (pieces, same) = seams.cut([ink, ink[5:]], pen=3)
    assert (pieces[:, :14] == 0).all() and (pieces[:, 27:] == 1).all()
    assert pieces[0, 17] == 1 and pieces[39, 22] == 0 and same.max() == 1


def measures_of(recognizer, picture):
    """Of the skips, which are the pieces from the left."""
    (view,) = recognizer._reader().first_views([find_writing(picture)])
    return view.glyphs[0].lattice.terms.skips


def bars(paper):
    """Three bars that are 60 pixels high, of which the first has a spur that the border cuts."""
    picture = Image.fromarray(paper)
    ImageDraw.Draw(picture).rectangle((0, 58, 10, 62), 20)
    for x in (10, 34, 82):
        ImageDraw.Draw(picture).rectangle((x, 30, x + 5, 90), 20)
    return picture


def test_gaps_are_measured_on_their_own_sides(recognizer):
    measures = measures_of(recognizer, bars(np.full((120, 200), 255, np.uint8)))
    assert measures["gap before"][1] == pytest.approx(0.3, abs=0.06)
    assert measures["gap after"][1] == pytest.approx(0.7, abs=0.06)
    assert measures["first"].tolist() == [True, False, False] == measures["last"].tolist()[::-1]


def test_only_a_photos_border_makes_scraps(recognizer):
    grain = np.random.default_rng(0).normal(220, 2, (120, 200)).astype(np.uint8)
    photo, drawing = (measures_of(recognizer, bars(paper)) for paper in (grain, grain * 0 + 255))
    assert photo["cut by the border"][0] > 0 == photo["cut by the border"][2]
    assert not drawing["cut by the border"].any()


def standing(*views):
    """Of the first draft. Each is its text, left, right and log odds."""
    drafts = [
        [SimpleNamespace(text=text, box=np.array([a, 0, b, 10])) for text, a, b, _ in view]
        for view in views
    ]
    log_odds = np.array([draft[-1] for view in views for draft in view])
    measures = rival_measures(drafts, log_odds, find_rivals(drafts))
    return {name: values[0] for name, values in measures.items()}


def test_a_guess_has_the_say_of_its_weakest_draft_and_of_what_it_covers():
    first = [("7.5", 0, 40, 2)]
    assert standing(first, [("7,5", 0, 40, 0)])["support"] == 0.5
    assert standing(first, [("75", 0, 40, 0)])["strongest opponent"] == 0.5
    assert standing(first, [("7", 0, 20, 0)])["strongest opponent"] == 0.5 / 4
    assert standing(first, [("7", 0, 20, 9), ("5", 20, 40, 0)])["strongest opponent"] == 0.5


def test_second_guesses_are_paid_for_only_in_doubt(recognizer):
    rng = np.random.default_rng(0)
    clear = straight_drawing("7", 0.5, rng)
    muddled = np.min([straight_drawing(text, 0.7, rng, corner=(0.5, 0.5)) for text in "247"], 0)
    found = recognizer._reader().read([find_writing(clear), find_writing(muddled)])
    assert len(found[0].views) == 1 < len(found[1].views)
