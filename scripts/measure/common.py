import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import digitknn
from digitknn import load_mnist
from digitknn.benchmark.meters import format_seconds, median_seconds, timed
from tests.scenes import CREAM, ink_of, paint

TRAIN, TEST = load_mnist()


def seconds(work, device="cpu"):
    return median_seconds(timed(work, device)[0] for _ in itertools.count())


def row(case, ours, other_name="", other=None):
    beside = f"{other_name}, {format_seconds(other)} | {other / ours:.2f}×" if other else " | "
    print(f"| {case} | {format_seconds(ours)} | {beside} |", flush=True)


def environment_for(tree, caches):
    """For a Python that runs a source tree, with caches of its own."""
    names = "DIGITKNN_CACHE", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR"
    path = os.pathsep.join([str(tree), os.getenv("PYTHONPATH", "")])
    return os.environ | {name: str(caches / name) for name in names} | {"PYTHONPATH": path}


def python_in(folder, *arguments, caches="caches"):
    """Runs Python on this source tree. Returns what it printed."""
    environment = environment_for(Path(digitknn.__file__).parents[1], folder / caches)
    options = {"cwd": folder, "env": environment, "stderr": subprocess.PIPE, "text": True}
    return subprocess.check_output([sys.executable, *arguments], **options)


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
