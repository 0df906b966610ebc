"""How well pictures are read: python -m scripts.measure.reading [FOLDER ...]

Of each folder's sets it takes the held-out half (see scripts/training/samples.py). Then come
layouts composed from MNIST's test digits, and those digits one by one.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from digitknn import Recognizer
from digitknn.datasets.numbers import Label, LabelledNumbers, LabelledPage
from digitknn.evaluation.numbers import evaluate_numbers
from scripts.measure.common import TEST, saved
from scripts.training.samples import Sample, load_samples
from tests.layouts import KINDS, compose
from tests.scenes import ink_of, paint

LAYOUTS_PER_KIND = 300


def report(recognizer, samples):
    """Scored as by `digitknn evaluate`, but each set compares texts by its own rules."""
    sets = {}
    for sample in samples:
        sets.setdefault(sample.group, []).append(sample)
    print("\n| Set | Pictures | Right | Sure | Wrong among the sure |")
    everything = []
    for name, members in sets.items():
        pages = [LabelledPage(each.picture, None, [Label(each.text)]) for each in members]
        rules = members[0].comparable
        result = evaluate_numbers(recognizer, LabelledNumbers(pages), comparable=rules)
        print_row(name, result)
        everything += result.numbers
    print_row("All", replace(result, numbers=everything))


def print_row(name, result):
    shares = f"{result.accuracy:.1%} | {result.sure / result.count:.0%}"
    print(f"| {name} | {result.count} | {shares} | {result.sure_errors} of {result.sure} |")


def enlarged(rng):
    for image, label in TEST:
        height = int(rng.integers(56, 224))
        ink = ink_of(image, (280, 280), height, tuple(rng.integers(0, 280 - height, 2)))
        yield Sample(
            "enlarged, moved and inverted", saved(paint(ink).convert("L"), "PNG"), str(int(label))
        )


def main(folders):
    recognizer, rng = Recognizer(), np.random.default_rng(0)
    for folder in folders:
        report(recognizer, load_samples(folder, held_out=True))
    kinds = (kind for kind in KINDS for _ in range(LAYOUTS_PER_KIND))
    report(recognizer, (Sample(kind, *compose(kind, TEST, rng)) for kind in kinds))
    report(recognizer, enlarged(rng))


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
