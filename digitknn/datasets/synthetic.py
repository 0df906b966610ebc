"""References for forms that MNIST's American writers seldom used, drawn from jittered splines."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from digitknn._utils.cache import cached, key_of_files
from digitknn._utils.constants import SIDE
from digitknn.datasets.digits import Digits
from digitknn.preprocessing import normalize

PER_FORM = 150
SIZE = 80  # pixels that a digit is drawn at

# A stroke is x y pairs in a 10×10 box, y downwards. A smooth curve passes through them.
FORMS: list[tuple[int, list[str]]] = [
    # 1 with a long, a curved and a short up-stroke, and with a foot
    (1, ["0 6, 2.5 3.2, 5 0", "5 0, 4.9 5, 4.8 10"]),
    (1, ["0 8.5, 3 4.5, 5 0", "5 0, 5.3 5, 5.8 10"]),
    (1, ["-3 9, 1.5 4.8, 5 0", "5 0, 4.8 4.5, 5.6 9.5"]),
    (1, ["0 4.5, 3 2.8, 5 0", "5 0, 4.8 5, 4.8 10"]),
    (1, ["2.3 3, 3.8 1.6, 5 0", "5 0, 5 5, 5 10"]),
    (1, ["2 2.8, 3.6 1.5, 5 0", "5 0, 5 5, 5 10", "2 10, 5 10, 8 10"]),
    (1, ["1 4, 3.2 2.2, 5 0", "5 0, 5 5, 5 9.8", "1 10, 5 9.8, 9 9.8"]),
    # crossed 7, also with a serif
    (7, ["1 0.3, 4 0.2, 7 0", "7 0, 5.3 5, 3.8 10", "2.2 5.3, 5.3 5.1, 8.4 5"]),
    (7, ["1 0.3, 3.5 0.3, 6 0", "6 0, 5.6 5, 5 10", "2 5.8, 5.5 5.4, 9 5"]),
    (
        7,
        [
            "1 2, 1 1, 1.1 0.2",
            "1.1 0.2, 4 0.3, 7 0",
            "7 0, 5.5 5, 4.3 10",
            "3 5.6, 5.5 5.5, 8.3 5.3",
        ],
    ),
    (7, ["0.6 1.6, 3 0, 5.6 1, 5.4 5.4, 3.2 10", "1.2 6, 4.6 5.2, 8.2 5.2"]),
    # 9 with a hook, with a flat foot, and in one spiral
    (9, ["6.6 1, 4 0, 1.5 2, 3 4.4, 5.6 3.6, 6.7 1.2", "6.7 1.2, 6.8 5.5, 5.8 9, 3.5 10, 1.2 8.7"]),
    (
        9,
        [
            "6.3 0.6, 3.8 0.2, 2 2.2, 3.4 4, 5.5 3.2, 6.5 1.3",
            "6.5 1.3, 6.7 5.5, 6 9, 3.5 9.9, 0.5 9.9",
        ],
    ),
    (9, ["6.4 3.6, 3.8 4.7, 1.4 3, 3 0.3, 6 0.8, 7 4.3, 5.7 8.4, 3.4 10, 1.2 9.3"]),
    (9, ["5.6 0.2, 3 0.3, 1.4 2.4, 3 4.2, 6.3 2.8", "6.3 2.8, 6.9 6, 5.8 9.2, 3.5 10, 1.4 8.8"]),
    (
        9,
        [
            "6 0.8, 3.5 0, 1.5 1.8, 2.8 3.8, 5 3.3, 6 1.2",
            "6 1.2, 6.4 5, 6.8 9.2",
            "6.8 9.2, 4 9.9, 1 9.6",
        ],
    ),
    (
        9,
        [
            "6 1, 3.6 0, 1.4 1.8, 2.8 3.9, 5.2 3.6, 6 2.2",
            "6 2.2, 7 5.5, 6.4 8.8, 3.8 10, 1.4 9, 1 7.4",
        ],
    ),
    # 4 like a bolt of lightning, with a closed top, and with a short stem
    (4, ["4.5 0, 2.3 2.6, 0.5 5", "0.5 5, 3 5.2, 5.8 4.6", "5.8 4.6, 5.2 7.3, 4.8 10"]),
    (4, ["5.5 0, 3 3.4, 0.5 6.6", "0.5 6.6, 4 6.6, 8 6.5", "5.6 0, 5.6 5, 5.6 10"]),
    (4, ["4 0, 2.3 3.4, 0.7 6.6", "0.7 6.6, 4 6.7, 8 6.4", "5.2 4, 5 7, 4.8 10"]),
]


def load_synthetic() -> Digits:
    labels = torch.tensor([label for label, _ in FORMS]).repeat_interleave(PER_FORM)
    pixels = cached("drawn", key_of_files(Path(__file__), Path(normalize.__file__)), _draw_all)
    return Digits(torch.from_numpy(pixels).view(-1, SIDE, SIDE), labels)


def _draw_all() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.stack([draw(strokes, rng) for _, strokes in FORMS for _ in range(PER_FORM)])


def draw(strokes: list[str], rng: np.random.Generator) -> np.ndarray:
    """One 28×28 rendering of a form, in a random hand."""
    turn, slant, width = rng.normal(0, 0.08), rng.normal(-0.12, 0.2), rng.lognormal(0, 0.2)
    hand = np.array([[width, turn], [slant, 1]])
    waves, phases = rng.normal(0, 0.3, (2, 4)), rng.uniform(0, 2 * np.pi, 4)
    sway = rng.normal(0, 0.4, (4, 2))
    curves = []
    for stroke in strokes:
        points = np.array([point.split() for point in stroke.split(",")], float)
        # The wobble depends on the place alone, so strokes that meet still do.
        curves.append(_spline((points + np.sin(points @ waves + phases) @ sway) @ hand))
    everything = np.concatenate(curves)
    corner, extent = everything.min(axis=0), np.ptp(everything, axis=0).max()
    pen = round(SIZE * rng.uniform(0.11, 0.17))
    canvas = Image.new("L", (SIZE + 2 * pen,) * 2)
    pencil = ImageDraw.Draw(canvas)
    for curve in curves:
        path = [tuple(point) for point in ((curve - corner) * (SIZE / extent) + pen).tolist()]
        pencil.line(path, 255, pen)
        for point in path:
            pencil.circle(point, (pen - 1) / 2, 255)
    return normalize.scale_and_centre(np.asarray(canvas))


def _spline(points: np.ndarray) -> np.ndarray:
    """Points along the Catmull-Rom curve through `points`."""
    p = np.concatenate([2 * points[:1] - points[1:2], points, 2 * points[-1:] - points[-2:-1]])
    a, b, c, d = (p[i : len(p) - 3 + i, None] for i in range(4))
    t = np.linspace(0, 1, 5)[:, None]
    curve = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2
    return np.reshape(curve, (-1, 2))
