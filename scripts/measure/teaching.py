"""What teaching and a pattern gain: python -m scripts.measure.teaching FOLDER SET ...

For each set, labels from its tuning half are taught, and its held-out half is scored.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from digitknn import Recognizer
from digitknn.datasets.numbers import Label, LabelledNumbers, LabelledPage
from digitknn.evaluation.numbers import evaluate_numbers
from digitknn.teaching import teach
from scripts.training.samples import load_samples

TAUGHT, WRONG = 150, 0.05
DECIMAL = re.compile(r"\d+[.,]\d+")


def pages_of(samples):
    return [LabelledPage(each.picture, None, [Label(each.text)]) for each in samples]


def mistyped(sample, rng):
    place = rng.choice([n for n, c in enumerate(sample.text) if c.isdigit()])
    digit = (int(sample.text[place]) + rng.integers(1, 10)) % 10
    return sample._replace(text=f"{sample.text[:place]}{digit}{sample.text[place + 1 :]}")


def accuracy(recognizer, samples, pattern=None):
    labelled = LabelledNumbers(pages_of(samples))
    return evaluate_numbers(recognizer, labelled, pattern, samples[0].comparable).accuracy


def taught(recognizer, samples):
    with tempfile.TemporaryDirectory() as folder:
        list(teach(recognizer, pages_of(samples), Path(folder)))
        return Recognizer(examples=folder)


def main(folder, names):
    recognizer, rng = Recognizer(), np.random.default_rng(0)
    print("| Set | Untaught | Taught | Errors removed | With wrong labels | With the pattern |")
    for name in names:
        lessons, test = (
            [each for each in load_samples(folder, held_out) if each.group == name]
            for held_out in (False, True)
        )
        lessons = lessons[:TAUGHT]
        wrong = set(rng.choice(len(lessons), round(WRONG * len(lessons)), replace=False))
        noisy = [mistyped(each, rng) if n in wrong else each for n, each in enumerate(lessons)]
        before = accuracy(recognizer, test)
        after, despite = (accuracy(taught(recognizer, own), test) for own in (lessons, noisy))
        are_decimals = np.mean([bool(DECIMAL.fullmatch(each.text)) for each in test]) > 0.9
        pattern = f"{accuracy(recognizer, test, DECIMAL):.1%}" if are_decimals else ""
        removed = (after - before) / (1 - before)
        print(
            f"| {name} | {before:.1%} | {after:.1%} | {removed:.0%} | {despite:.1%} | {pattern} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
