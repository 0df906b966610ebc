"""Made-up lines of handwriting: digits that touch, are linked, thinned and blurred."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from scripts.training.forms import DIGITS, LETTERS, MARKS

HEIGHT = 48  # pixels that a digit is drawn at
# Zeros come in runs, and are the most often linked.
FREQUENCIES = (
    {"0": 0.14, "1": 0.13}
    | dict.fromkeys("23456789", 0.08)
    | dict.fromkeys(MARKS, 0.015)
    | {"?": 0.03}
)


class Line(NamedTuple):
    picture: np.ndarray  # uint8, dark on light
    layers: np.ndarray  # (n, height, width), the ink of each character
    text: str  # with "?" for a letter or a scribble


def draw_form(form, rng, pen, wobble=1.0, size=1.0):
    """In a random hand, on a strip two digits high, from 0 to 1."""
    turn, slant, width = rng.normal(0, 0.09), rng.normal(0, 0.1), rng.lognormal(0, 0.17)
    hand = np.array([[width, turn], [slant, 1]])
    waves, phases = rng.normal(0, 0.33, (2, 5)), rng.uniform(0, 2 * np.pi, 5)
    sway, curves = rng.normal(0, 0.38 * wobble, (5, 2)), []
    for stroke in form.split("|"):
        points = np.array([point.split() for point in stroke.split(",")], float)
        points[[0, -1]] += rng.normal(0, 0.22 * wobble, (2, 2))
        # The sway depends on the place alone, so strokes that meet still do.
        swayed = points + np.sin(points @ waves + phases) @ sway
        if wobble < 1:  # a mark keeps its place in the line
            swayed -= (swayed - points).mean(axis=0)
        curves.append(_spline([0, 10] + (swayed - [0, 10]) * [size**0.5, size]) @ hand)
    everything = np.concatenate(curves)
    corner = [everything[:, 0].min() - 1.5, -5]
    canvas = Image.new("L", (int((np.ptp(everything[:, 0]) + 3) * HEIGHT / 5), 4 * HEIGHT))
    for curve in curves:
        path = [tuple(point) for point in ((curve - corner) * HEIGHT / 5).tolist()]
        ImageDraw.Draw(canvas).line(path, 255, round(2 * pen))
        for point in path:
            ImageDraw.Draw(canvas).circle(point, pen - 0.5, 255)
    return np.asarray(canvas.reduce(2)) / 255


def _spline(points):
    """Points along the Catmull-Rom curve through `points`."""
    p = np.concatenate([2 * points[:1] - points[1:2], points, 2 * points[-1:] - points[-2:-1]])
    a, b, c, d = (p[i : len(p) - 3 + i, None] for i in range(4))
    t = np.linspace(0, 1, 5)[:, None]
    curve = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2
    return curve.reshape(-1, 2)


def redraw_mnist(image, rng, pen):
    """A training digit along the ridges of its strokes, with another pen."""
    side = round(1.4 * HEIGHT)
    size = round(side * rng.lognormal(0, 0.1)), side
    ink = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC)) / 255
    depth = ndimage.distance_transform_edt(ink > 0.45) + 2 * ink
    ridge = (ndimage.gaussian_laplace(depth, 1.4) < -0.42) & (ink > 0.45)
    redrawn = (pen / 2 - 0.2 - ndimage.distance_transform_edt(~ridge)).clip(0, 1)
    top = (2 * HEIGHT - side) // 2
    return np.pad(np.maximum(redrawn, ridge), ((top, 2 * HEIGHT - side - top), (0, 0)))


def write_line(rng, mnist, share_of_mnist=0.25, text=None):
    """`mnist` is images and labels, as arrays. By default the text is random."""
    text = text or "".join(
        rng.choice(list(FREQUENCIES), rng.integers(2, 6), p=list(FREQUENCIES.values()))
    )
    pen = HEIGHT * rng.uniform(0.045, 0.13)
    glyphs = [_glyph(character, rng, mnist, pen, share_of_mnist) for character in text]
    layers = _side_by_side(glyphs, text, rng)
    ink = layers.max(axis=0)
    for n in range(1, len(text)):
        if text[n - 1 : n + 1].isdigit() and rng.random() < (0.5 if text[n] == "0" else 0.04):
            ink = np.maximum(ink, _link(layers[n - 1], layers[n], pen))
    if rng.random() < 0.12:  # an underline through the feet leaves stubs when it is erased
        top = round(HEIGHT * rng.uniform(1.38, 1.55))
        ink[top : top + max(2, round(pen * rng.uniform(0.5, 1)))] = rng.uniform(0.6, 1)
    return _photograph(ink, layers, text, rng)


def _glyph(character, rng, mnist, pen, share_of_mnist):
    if character in MARKS:
        return draw_form(rng.choice(MARKS[character]), rng, pen, wobble=0.4) * rng.uniform(0.6, 1)
    if character == "?":
        scribble = ", ".join(f"{x} {y}" for x, y in rng.uniform(0, 10, (rng.integers(7, 12), 2)))
        return draw_form(scribble if rng.random() < 0.15 else rng.choice(LETTERS), rng, pen)
    if rng.random() < share_of_mnist:
        return redraw_mnist(
            mnist[0][rng.choice(np.flatnonzero(mnist[1] == int(character)))], rng, pen
        )
    size = rng.uniform(0.55, 1) if character == "0" else 1
    return draw_form(rng.choice(DIGITS[int(character)]), rng, pen, size=size)


def _side_by_side(glyphs, text, rng):
    """Each glyph is pushed left until it is a random gap from the ink before it, or into it."""
    layers = np.zeros((len(glyphs), 2 * HEIGHT, sum(g.shape[1] + HEIGHT for g in glyphs) + HEIGHT))
    spacing, edge, end = rng.uniform(-0.03, 0.2), np.full(2 * HEIGHT, -np.inf), HEIGHT // 2
    for n, (layer, glyph) in enumerate(zip(layers, glyphs, strict=True)):
        glyph = np.roll(glyph, round(rng.normal(0, 0.05 * HEIGHT)), axis=0)
        columns = np.where(glyph > 0.5, np.arange(glyph.shape[1]), np.nan)
        lefts, rights = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
        touching = np.nanmax([*(edge - lefts), end - 0.2 * HEIGHT - np.nanmin(lefts)])
        gap = max(-0.08, rng.normal(spacing, 0.08))
        if text[n - 1 : n + 1] == "00" and rng.random() < 0.5:  # their loops cross
            gap = rng.uniform(-0.2, 0)
        x = max(0, round(touching + HEIGHT * gap))
        layer[:, x : x + glyph.shape[1]] = glyph
        edge = np.fmax(edge, rights + x)
        end = edge.max()
    return layers[:, :, : int(end) + HEIGHT // 2]


def _link(left, right, pen):
    """The pen is not lifted between the top of one digit and the top of the next."""
    ends = []
    for layer, side in ((left, 1), (right, -0.3)):
        rows, columns = np.nonzero(layer > 0.5)
        best = (side * columns - 2 * rows).argmax()
        ends.append((columns[best], rows[best] + 1))
    canvas = Image.new("L", left.shape[::-1])
    ImageDraw.Draw(canvas).line(ends, 255, max(1, round(0.8 * pen)))
    return np.asarray(canvas) / 255


def _photograph(ink, layers, text, rng):
    zoom = rng.choice([rng.uniform(12, 20), rng.uniform(24, 44)]) / HEIGHT
    slant, pad = rng.normal(0.15, 0.2), HEIGHT // 2
    width = ink.shape[1] + 2 * pad

    def placed(values):
        shear = (1, slant, -pad - slant * HEIGHT, 0, 1, 0)
        image = Image.fromarray(values.astype(np.float32))
        image = image.transform((width, 2 * HEIGHT), Image.AFFINE, shear, Image.Resampling.BILINEAR)
        return np.asarray(image.resize((round(width * zoom), round(2 * HEIGHT * zoom)), Image.BOX))

    seen = ndimage.gaussian_filter(placed(ink), rng.uniform(0.3, 0.85))
    pressure = ndimage.gaussian_filter(rng.normal(0, 1, seen.shape), 8 * zoom)
    seen = seen * (1 + rng.uniform(0, 0.2) * pressure / pressure.std()).clip(0.3, 1.3)
    grey = 220 - 150 * seen / seen.max() + rng.normal(0, rng.uniform(1, 4), seen.shape)
    return Line(grey.clip(0, 255).astype(np.uint8), np.stack([placed(x) for x in layers]), text)
