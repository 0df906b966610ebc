import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.neighbors import KNeighborsClassifier

from digitknn import InputError, Recognizer, shape
from digitknn.evaluation import errors_by_k, evaluate


@pytest.fixture(scope="module")
def small(mnist):
    return mnist[0].images[:1500], mnist[0].labels[:1500]


def test_leave_one_out_error(recognizer):
    assert evaluate(recognizer, None).errors <= 240  # 0.40%


def test_test_error_and_doubt(recognizer, mnist):
    result = evaluate(recognizer, mnist[1])
    assert result.errors < 45
    assert result.unsure <= 300
    assert result.sure_errors <= 0.001 * (result.count - result.unsure)


def test_an_answer_does_not_depend_on_its_batch(recognizer, mnist):
    images = mnist[1].images[:600]
    together = recognizer.answer(images)
    assert together.close_call.any()
    for number in [0, 599, *together.close_call.nonzero()[:, 0].tolist()]:
        alone = recognizer.answer(images[number])
        assert torch.equal(alone.neighbors[0], together.neighbors[number])
        torch.testing.assert_close(alone.weights[0], together.weights[number])


def test_features_do_not_depend_on_batch_or_autocast(mnist):
    images = mnist[1].images[:500]
    with torch.autocast("cpu"):
        apart = torch.cat([shape.shape_features(batch) for batch in images.split(7)])
    assert torch.equal(apart, shape.shape_features(images))


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.numpy().reshape(-1, 784),
        lambda x: x.numpy().astype(">u2"),
        lambda x: x.long().tolist(),
        lambda x: x[:, None] / 255,
        lambda x: (x / 255).half(),
        lambda x: x.double().requires_grad_(),
        lambda x: torch.cat([x[:10] / 255, x[10:].float()]),
    ],
)
def test_every_form_of_image(recognizer, mnist, form):
    images = mnist[1].images[:20]
    assert torch.equal(
        recognizer.answer(form(images)).distances, recognizer.answer(images).distances
    )


@pytest.mark.parametrize("size", [(784,), (28, 28), (1, 28, 28), (1, 1, 28, 28)])
def test_one_image(recognizer, mnist, size):
    assert recognizer.predict(mnist[1].images[0].view(size)).tolist() == [7]


def test_no_images(recognizer):
    assert recognizer.predict(np.empty((0, 28, 28))).tolist() == []


@pytest.mark.parametrize("value", [0, 255])
def test_a_flat_image_is_unsure(recognizer, value):
    assert recognizer.answer(np.full((28, 28), value)).unsure


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.full(784, -0.4), "standardised"),
        (np.full(784, np.nan), "NaN"),
        (np.full(784, 256), "up to 256"),
        (np.zeros((32, 32)), r"shape \(32, 32\)"),
        ("seven.png", "must be numbers"),
    ],
)
def test_bad_images(recognizer, images, cause):
    with pytest.raises(InputError, match=cause):
        recognizer.predict(images)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "cnn"}, "pixels or shape"),
        ({"ties": "random"}, "nearest or lowest"),
        ({"k": 2000}, "only 1500"),
    ],
)
def test_bad_options(small, options, cause):
    with pytest.raises(InputError, match=cause):
        Recognizer(references=small, **options)


@pytest.mark.parametrize("method", ["shape", "pixels"])
def test_one_search_scores_every_k_as_its_own_recognizer_would(small, method):
    errors = errors_by_k(Recognizer(method, 50, references=small))
    for k in (1, 6, 20, 45):
        assert errors[k - 1] == evaluate(Recognizer(method, k, references=small), None).errors


def test_pickling_and_its_own_copy(small, mnist):
    images = small[0].clone()
    recognizer = Recognizer(references=(images, small[1]))
    before = recognizer.answer(mnist[1].images[:200])
    images.zero_()
    torch.testing.assert_close(
        pickle.loads(pickle.dumps(recognizer)).answer(mnist[1].images[:200]), before
    )


def test_very_few_references(small):
    recognizer = Recognizer(k=2, references=(small[0][:2], small[1][:2]))
    assert recognizer.predict(small[0][:2]).tolist() == small[1][:2].tolist()


def test_the_interval_is_wilsons(mnist):
    result = evaluate(Recognizer("pixels"), mnist[1])
    assert result.errors == 369
    assert result.interval == pytest.approx(binomtest(9631, 10_000).proportion_ci(method="wilson"))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.bfloat16])
def test_images_of_0_and_1(recognizer, mnist, dtype):
    ink = mnist[1].images[:50] > 127
    assert torch.equal(
        recognizer.answer(ink.to(dtype)).distances, recognizer.answer(ink * 255).distances
    )


@pytest.mark.parametrize("metric", ["euclidean", "l1", "cosine"])
def test_metrics_and_shares_equal_scikit_learns(small, mnist, metric):
    ours = Recognizer(k=5, ties="lowest", references=small, metric=metric)
    theirs = KNeighborsClassifier(5, metric=metric).fit(small[0].flatten(1).double(), small[1])
    images = mnist[1].images[:200]
    np.testing.assert_allclose(
        ours.predict_proba(images), theirs.predict_proba(images.flatten(1).double())
    )
    with pytest.raises(InputError, match="its own distance"):
        Recognizer("shape", references=small, metric="cosine")


def test_first_use_loading_is_not_timed(small, mnist, monkeypatch):
    recognizer, events = Recognizer(references=small), []
    search = recognizer.train.index.search
    monkeypatch.setattr(
        recognizer.train.index, "search", lambda *a: events.append("search") or search(*a)
    )
    monkeypatch.setattr(
        "digitknn.evaluation.scoring.time", Mock(perf_counter=lambda: events.append("clock") or 0)
    )
    evaluate(recognizer, mnist[1][:50])
    assert events == ["search", "clock", "search", "clock"]
