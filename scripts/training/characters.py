"""One synthetic character: pen strokes in a random hand, a redrawn MNIST digit, or print.

Each is ink from 0 to 1 on a strip that is two digits high, with the digits in its middle.
"""

import functools
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

HEIGHT = 48  # pixels that a digit is drawn at
FONT_FOLDER = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
FONTS = [
    *(f"DejaVu{name}" for name in ("Sans", "Sans-Bold", "SansMono", "Serif", "Serif-Bold")),
    *(f"STIXGeneral{name}" for name in ("", "Bol", "Italic")),
]
FONTS_OF_DIGITS = [*FONTS, "cmss10", "cmss10", "cmr10", "cmtt10"]


def draw_form(form, rng, pen, wobble=1.0, size=1.0, straight=False):
    """`form` is as in forms.py. With `straight`, lines join its points, as a mouse draws them."""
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
        swayed = [0, 10] + (swayed - [0, 10]) * [size**0.5, size]
        if straight:
            swayed = swayed[[0, -1]] if len(swayed) == 3 else swayed
        curves.append((swayed if straight else _spline(swayed)) @ hand)
    everything = np.concatenate(curves)
    corner = [everything[:, 0].min() - 1.5, -5]
    canvas = np.zeros((4 * HEIGHT, int((np.ptp(everything[:, 0]) + 3) * HEIGHT / 10) * 2), np.uint8)
    paths = [np.rint((curve - corner) * HEIGHT / 5).astype(np.int32) for curve in curves]
    cv2.polylines(canvas, paths, False, 255, max(1, round(2 * pen) - 1))
    return cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) / np.float32(255)


def _spline(points):
    """Points along the Catmull-Rom curve through `points`."""
    p = np.concatenate([2 * points[:1] - points[1:2], points, 2 * points[-1:] - points[-2:-1]])
    a, b, c, d = (p[i : len(p) - 3 + i, None] for i in range(4))
    t = np.linspace(0, 1, 5)[:, None]
    curve = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2
    return curve.reshape(-1, 2)


def enlarge_mnist(image, rng):
    side = round(1.4 * HEIGHT * rng.uniform(0.94, 1.06))
    size, top = (round(side * rng.lognormal(0, 0.08)), side), (2 * HEIGHT - side) // 2
    ink = cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) / np.float32(255)
    rows = np.flatnonzero(ink.max(axis=1) > 0.3)
    ink = np.pad(ink, ((top, 2 * HEIGHT - side - top), (0, 0)))
    return np.roll(ink, side // 2 - (rows[0] + rows[-1]) // 2, axis=0)


def redraw_mnist(image, rng, pen):
    """A training digit along the ridges of its strokes, with another pen."""
    ink = enlarge_mnist(image, rng)
    depth = _distance_from(ink <= 0.45) + 2 * ink
    ridge = (cv2.Laplacian(cv2.GaussianBlur(depth, (0, 0), 1.4), -1) < -0.41) & (ink > 0.45)
    return np.maximum((pen / 2 - 0.2 - _distance_from(ridge)).clip(0, 1), ridge)


def _distance_from(mask):
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def print_character(character, font, rng):
    canvas = Image.new("L", (2 * HEIGHT, 2 * HEIGHT))
    ImageDraw.Draw(canvas).text((4, 1.5 * HEIGHT), character, 255, _font(font), anchor="ls")
    ink, size = np.array(canvas), (round(2 * HEIGHT * rng.uniform(0.8, 1.1)), 2 * HEIGHT)
    if character == "1" and rng.random() < 0.5:  # many faces have no foot, though these all do
        ink[HEIGHT : 3 * HEIGHT // 2] = ink[HEIGHT]
    return cv2.resize(ink, size) / np.float32(255)


@functools.cache
def _font(name):
    return ImageFont.truetype(FONT_FOLDER / f"{name}.ttf", round(1.4 * HEIGHT))


def struck_out(ink, rng, pen):
    """With a bar, a slash, a cross or a zigzag through it."""
    ink = np.pad(ink, ((0, 0), (HEIGHT // 3,) * 2))
    left, top, width, height = cv2.boundingRect((ink > 0.5).view(np.uint8))
    zigzag = [(n % 2 * 1.2 - 0.1, n / 5) for n in range(6)]
    paths = (
        [[(-0.45, 0.5), (1.45, 0.5)]],
        [[(-0.3, 0.35), (1.3, 0.35)], [(-0.3, 0.65), (1.3, 0.65)]],
        [[(-0.35, 0.95), (1.35, 0.05)]],
        [[(-0.2, 0), (1.2, 1)], [(-0.2, 1), (1.2, 0)]],
        [zigzag],
    )[rng.integers(5)]
    points = [(p + rng.normal(0, 0.05, np.shape(p))) * (width, height) + (left, top) for p in paths]
    return cv2.polylines(ink, [np.int32(path) for path in points], False, 1, round(pen))


def circled(ink, rng, pen):
    """Shrunk, so that the circle is as high as a digit."""
    zoom = rng.uniform(0.45, 0.7)
    small = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    left, top, width, height = cv2.boundingRect((small > 0.3).view(np.uint8))
    shift = rng.normal(HEIGHT, 1.5, 2) - (left + width / 2, top + height / 2)
    canvas = cv2.warpAffine(small, np.c_[np.eye(2), shift], (2 * HEIGHT, 2 * HEIGHT))
    axes = round(max(HEIGHT * rng.uniform(0.42, 0.58), width / 2 + 5)), round(0.53 * HEIGHT)
    turn, end = rng.uniform(0, 360), rng.choice([335, 360, 360])
    return cv2.ellipse(canvas, (HEIGHT, HEIGHT), axes, 0, turn, turn + end, 1, round(pen * zoom))
