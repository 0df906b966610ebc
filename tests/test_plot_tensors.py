"""Every plot draws the same from tensors, wherever they are, as from plain numbers."""

import numpy as np
import pytest
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from digitknn import KNNClassifier, plots


class Elsewhere(torch.Tensor):
    """Like a CUDA tensor, it becomes an array only by way of `cpu`."""

    def numpy(self, *args, **options):
        raise TypeError("use Tensor.cpu() first")

    __array__ = numpy

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def needing_grad(values):
    tensor = torch.tensor(values)
    return tensor.requires_grad_(tensor.is_floating_point())


def in_bfloat16(values):
    tensor = torch.tensor(values)
    return tensor.bfloat16() if tensor.is_floating_point() else tensor


IMAGES = (np.eye(28) * [[[1]], [[0.5]]]).tolist()
X, Y = [[0.0, 0.0], [1.0, 0.5], [2.0, 2.0], [3.0, 1.5]], [0, 0, 1, 1]


def model():
    return KNNClassifier(3, device="cpu").fit(X, Y)


PLOTS = {
    "digit_grid": lambda t: (t(IMAGES), t([7, 2])),
    "digit_grid of a list": lambda t: ([t(image) for image in IMAGES], [t(7), t(2)]),
    "confusion_matrix": lambda t: (t([[5, 1], [0, 9]]),),
    "error_against_k": lambda t: ({"a": t([0.5, 0.25]), "b": [t(0.125), t(0.5)]},),
    "error_against_size": lambda t: ({"a": {t(10): t(0.5), t(100): t(0.25)}},),
    "timings": lambda t: ({"a": {1: t(0.5), 100: t(2.0)}},),
    "decision_regions": lambda t: (model(), t(X), t(Y), t(X[:2]), t([0, 1])),
    "query_neighbors": lambda t: (model(), t(X), t(Y), t([1.0, 1.0])),
}


def drawn(name, convert):
    canvas = FigureCanvasAgg(Figure((3, 3), dpi=50))
    getattr(plots, name.split()[0])(*PLOTS[name](convert), ax=canvas.figure.add_subplot())
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@pytest.mark.parametrize(
    "convert",
    [
        needing_grad,
        in_bfloat16,
        pytest.param(lambda values: torch.tensor(values).as_subclass(Elsewhere), id="elsewhere"),
        pytest.param(lambda values: torch.tensor(values).cuda(), id="cuda", marks=pytest.mark.cuda),
    ],
)
@pytest.mark.parametrize("name", PLOTS)
def test_the_same_picture(name, convert):
    assert np.array_equal(drawn(name, convert), drawn(name, lambda values: values))
