import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from digitknn import InputError, KNNClassifier, ShapeFeatures
from digitknn.estimators import features
from digitknn.shape import shape_features


class OnAnyTable(ShapeFeatures):
    """scikit-learn's checks make up tables of a few columns, and skip whatever needs images."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


@parametrize_with_checks([OnAnyTable()])
def test_scikit_learns_estimator_checks(estimator, check, monkeypatch):
    def as_images(table):
        pixels = np.stack([np.resize(row, (28, 28)) for row in table.astype(float)])
        return torch.from_numpy(pixels * 50 % 256).byte()

    monkeypatch.setattr(features, "as_images", as_images)
    check(estimator)


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images,
        lambda images: images[:, None] / 255,
        lambda images: images.flatten(1).tolist(),
        lambda images: pd.DataFrame(images.flatten(1).numpy() / 255).add_prefix("pixel"),
    ],
)
def test_every_form_of_images_gives_the_shape_methods_features(form, mnist):
    images = mnist[1].images[:20]
    found = ShapeFeatures().fit_transform(form(images))
    np.testing.assert_array_equal(found, shape_features(images).numpy(), strict=True)


def test_the_features_beat_pixels_in_a_pipeline(mnist):
    train, test = mnist[0][:2000], mnist[0][-1000:]
    pixels, shapes = (
        model.fit(train.images, train.labels).score(test.images, test.labels)
        for model in (KNNClassifier(), make_pipeline(ShapeFeatures(), KNNClassifier()))
    )
    assert 1 - shapes < (1 - pixels) / 2


def test_a_frame_as_output(mnist):
    frame = ShapeFeatures().set_output(transform="pandas").fit_transform(mnist[1].images[:3])
    assert frame.shape == (3, 432)
    assert frame.columns[-1] == "shapefeatures431"


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.ones((5, 64)), "must be 28×28"),
        (np.ones((5, 32, 32)), "must be 28×28"),
        (-np.ones((5, 784)), "as if standardised"),
    ],
)
def test_other_data_is_refused(X, cause):
    with pytest.raises(InputError, match=cause):
        ShapeFeatures().fit(X)
