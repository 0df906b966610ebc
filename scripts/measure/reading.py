"""How well pictures are read: python -m scripts.measure.reading [FOLDER ...]

Of each folder's sets it takes the held-out half (see scripts/training/samples.py). Then come layouts
composed from MNIST's test digits, and those digits one by one.
"""

import sys
from pathlib import Path

import numpy as np

from digitknn import InputError, Recognizer
from scripts.measure.common import TEST, saved
from scripts.training.samples import Sample, load_samples
from tests.layouts import KINDS, compose
from tests.scenes import ink_of, paint

LAYOUTS_PER_KIND = 300


def outcome(recognizer, sample):
    """Whether it is right, and whether it is sure."""
    try:
        reading = recognizer.read(sample.picture)
    except InputError:
        return False, False
    return sample.comparable(reading.text) == sample.comparable(sample.text), not reading.unsure


def report(recognizer, samples):
    outcomes = {}
    for sample in samples:
        outcomes.setdefault(sample.group, []).append(outcome(recognizer, sample))
    outcomes["All"] = [each for group in outcomes.values() for each in group]
    print("\n| Set | Pictures | Right | Sure | Wrong among the sure |")
    for group, pairs in outcomes.items():
        is_right, is_sure = np.array(pairs).T
        wrong = f"{np.sum(is_sure & ~is_right)} of {is_sure.sum()}"
        print(
            f"| {group} | {len(pairs)} | {is_right.mean():.1%} | {is_sure.mean():.0%} | {wrong} |"
        )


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
