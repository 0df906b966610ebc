import io
import itertools

import numpy as np

from digitknn import load_mnist
from digitknn.benchmark.meters import median_seconds, timed
from tests.scenes import CREAM, ink_of, paint

TRAIN, TEST = load_mnist()


def seconds(work, device="cpu"):
    return median_seconds(timed(work, device)[0] for _ in itertools.count())


def row(case, ours, other_name="", other=None):
    def shown(value):
        return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"

    beside = f"{other_name}, {shown(other)} | {other / ours:.2f}×" if other else " | "
    print(f"| {case} | {shown(ours)} | {beside} |", flush=True)


def saved(picture, form):
    file = io.BytesIO()
    picture.save(file, form, quality=92)
    return file.getvalue()


def drawing(number):
    """A 280×280 PNG, as the page sends one."""
    return saved(
        paint(ink_of(TEST.images[number], (280, 280), 240, (20, 20))).convert("RGBA"), "PNG"
    )


def photo():
    """A made-up 12 MP photo of a digit, with grain and uneven light."""
    ink = ink_of(TEST.images[1], (4000, 3000), 900, (1500, 1000))
    return paint(ink, paper=CREAM, light=np.linspace(0.7, 1, 4000), grain=3)
