"""Made-up drawings on the page's canvas: one form, drawn a little differently each time."""

import io

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import make_interp_spline

# Forms that are misread until they are taught: the label, and strokes in a 10×10 box.
ODD_FORMS = {
    "2 like a hook": (2, ["2 2, 4.5 0, 6 2, 4 7, 2 10", "2 10, 2.8 9.9, 3.6 9.8"]),
    "5 like a bolt": (5, ["7 0, 4 2, 2 4.3", "2 4.3, 4 4.6, 6 5", "6 5, 4.5 7.6, 2 10"]),
    "9 like a 3": (9, ["3 2, 3.5 0.3, 6 0.8, 5.6 3, 3.6 4", "3.6 4, 6.4 5.5, 6 9, 3.5 10, 1.5 9"]),
}


def strokes_of(form, rng):
    """Curves in shares of the canvas."""
    hand = np.eye(2) * rng.uniform(0.045, 0.065) + rng.normal(0, 0.004, (2, 2))
    corner, wobbles, curves = rng.uniform(0.15, 0.25, 2), {}, []
    for stroke in form:
        points = [
            np.array(point.split(), float)
            + wobbles.setdefault(point.strip(), rng.normal(0, 0.25, 2))
            for point in stroke.split(",")
        ]
        spline = make_interp_spline(np.linspace(0, 1, len(points)), points, k=2)
        curves.append(spline(np.linspace(0, 1, 30)) @ hand + corner)
    return curves


def drawing_of(form, rng):
    """A PNG as the page sends it."""
    canvas, png = Image.new("RGBA", (280, 280), "white"), io.BytesIO()
    pen = ImageDraw.Draw(canvas)
    for curve in strokes_of(form, rng):
        path = [tuple(point) for point in (curve * 280).tolist()]
        pen.line(path, "black", 13)
        for point in path:
            pen.circle(point, 6, "black")
    canvas.save(png, "PNG")
    return png.getvalue()


# Corners in a box of 1×1, as they are drawn with a mouse.
STRAIGHT_DIGITS = {
    "0": ["0.3 0, 0.7 0, 1 0.3, 1 0.7, 0.7 1, 0.3 1, 0 0.7, 0 0.3, 0.3 0"],
    "1": ["0.5 0, 0.5 1"],
    "2": ["0.05 0.2, 0.25 0, 0.6 0, 0.85 0.15, 0.85 0.4, 0 1, 1 1"],
    "3": ["0.05 0, 0.9 0, 0.4 0.42, 0.8 0.5, 0.95 0.75, 0.65 1, 0 0.95"],
    "4": ["0.7 1, 0.7 0, 0 0.68, 1 0.68"],
    "5": ["0.9 0, 0.15 0, 0.1 0.42, 0.65 0.42, 0.95 0.7, 0.65 1, 0 0.97"],
    "6": ["0.75 0, 0.2 0.3, 0 0.75, 0.3 1, 0.75 1, 0.95 0.72, 0.65 0.5, 0.1 0.6"],
    "7": ["0 0, 1 0, 0.35 1"],
    "8": ["0.3 0, 0.75 0, 0.9 0.22, 0.05 0.72, 0.25 1, 0.75 1, 0.95 0.72, 0.1 0.22, 0.3 0"],
    "9": ["0.9 0.42, 0.3 0.5, 0.05 0.25, 0.3 0, 0.9 0.03, 0.85 1"],
}
POINT = ["0 0.98, 0.01 1"]


def straight_drawing(text, height, rng, corner=None, side=390):
    """`height` is a share of the pad's side. `corner` is a share of the room that is left."""
    curves, x, width = [], 0, rng.uniform(0.6, 1 if len(text) == 1 else 0.7)
    for character in text:
        for stroke in STRAIGHT_DIGITS.get(character, POINT):
            points = np.array([point.split() for point in stroke.split(",")], float)
            wobble = rng.normal(0, 0.015 if character.isdigit() else 0, points.shape)
            curves.append((points + wobble) * (width, 1) + (x, 0))
        x = curves[-1][:, 0].max() + rng.uniform(0.18, 0.3)
    everything, pen = np.concatenate(curves), rng.uniform(0.02, 0.045) * side
    pen *= min(1, height / 0.45)
    zoom = (height * side - pen) / np.ptp(everything, axis=0).max(initial=0)
    zoom = zoom if len(text) == 1 else min(height * side, (0.95 * side - pen) / x)
    room = side - pen - zoom * np.ptp(everything, axis=0)
    start = pen / 2 + room * (rng.random(2) if corner is None else np.array(corner))
    canvas = Image.new("L", (2 * side, 2 * side), 255)
    for curve in curves:
        path = [tuple(p) for p in (2 * ((curve - everything.min(axis=0)) * zoom + start)).tolist()]
        ImageDraw.Draw(canvas).line(path, 0, round(2 * pen))
        for point in path:
            ImageDraw.Draw(canvas).circle(point, pen, 0)
    return np.asarray(canvas.reduce(2))
