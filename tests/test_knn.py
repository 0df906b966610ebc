"""The textbook file is an oracle for the search, the vote and the preparation of a drawing."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from digitknn import Index, Recognizer, knn
from digitknn.preprocessing import normalize
from digitknn.voting import vote

SEEDS = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def references(mnist):
    return knn.as_vectors(mnist[0].images)


def test_it_fits_in_80_lines_and_needs_only_mnist():
    source = Path(knn.__file__).read_text("utf-8")
    assert len(source.splitlines()) <= 80
    assert re.findall(r"(?:from|import) (digitknn\S*)", source) == ["digitknn.datasets.mnist"]


def test_the_neighbours_are_those_of_index(mnist, references):
    train, test = mnist
    inkiest = test.images.sum(dim=(1, 2)).topk(50).indices  # float32 would round these first
    queries = torch.cat([test.images[: knn.BATCH], test.images[inkiest]])
    ours = knn.nearest(knn.as_vectors(queries), references).cpu()
    theirs = Index(train.images, device="cpu").search(queries, k=knn.K).indices

    def distances(rows):
        return (train.images[rows].int() - queries[:, None]).square().sum(dim=(2, 3))

    assert torch.equal(distances(ours), distances(theirs))  # equally far rows may come in any order
    assert all(len(set(row)) == knn.K for row in ours.tolist())


@pytest.mark.parametrize("k", [2, 20])
def test_the_answers_are_those_of_the_pixel_method(mnist, references, k):
    train, test = mnist
    answers = knn.classify(knn.as_vectors(test.images[:500]), references, train.labels, k)
    assert torch.equal(answers, Recognizer("pixels", k=k, device="cpu").predict(test[:500]))


@given(SEEDS, st.integers(1, 20))
def test_the_vote_breaks_ties_as_the_package_does(seed, k):
    labels = torch.from_numpy(np.random.default_rng(seed).integers(0, 10, (50, k)))
    assert torch.equal(knn.vote(labels), vote(labels, torch.ones(50, k), 10, "nearest").winners)


@given(SEEDS, st.integers(2, 200), st.integers(2, 200), st.sampled_from([0, 12]))
def test_a_drawing_is_prepared_as_the_package_does(seed, height, width, lopsidedness):
    ink = np.random.default_rng(seed).uniform(0.1, 1, (height, width))
    ink = (ink * np.linspace(0.1, 1, width) ** lopsidedness).astype(np.float32)
    drawing = torch.from_numpy(np.pad(ink, ((3, 40), (25, 0))))
    difference = knn.scale_and_centre(drawing).numpy() - normalize.scale_and_centre(ink).astype(int)
    assert np.abs(difference).max() <= 1  # a grey level may be rounded either way


def test_a_large_drawing_in_a_corner_is_read(mnist, references):
    train, test = mnist
    drawings = torch.nn.functional.pad(test.images[:8].kron(torch.ones(5, 5)), (200, 0, 0, 90))
    images = torch.stack([knn.scale_and_centre(drawing) for drawing in drawings])
    answers = knn.classify(knn.as_vectors(images), references, train.labels)
    assert answers.tolist() == [7, 2, 1, 0, 4, 1, 4, 9]


def test_run_as_a_program(mnist, monkeypatch, capsys):
    train, test = mnist[0][:2000], mnist[1][:200]
    monkeypatch.setattr("digitknn.datasets.mnist.load_mnist", lambda: (train, test))
    runpy.run_path(knn.__file__, run_name="__main__")
    right = (
        Recognizer("pixels", references=train, device="cpu").predict(test) == test.labels
    ).sum()
    expected = rf"{right / 2:.2f}% of 200 test digits right, in \d+\.\d\d s on {knn.DEVICE}\n"
    assert re.fullmatch(expected, capsys.readouterr().out)
