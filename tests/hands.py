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
