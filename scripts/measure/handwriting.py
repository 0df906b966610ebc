"""Accuracy on pictures laid out as SET/LABEL/FILE: python -m scripts.measure.handwriting FOLDER

In order of name, every second picture of a set is for tuning, and the others are held out.
"""

import sys
from pathlib import Path

import numpy as np

from digitknn import Recognizer
from digitknn.datasets.folders import readable_files
from digitknn.recognition.batches import read_sources
from scripts.measure.common import TEST, saved
from tests.scenes import ink_of, paint


def main(folder):
    recognizer = Recognizer()
    print("| Set | Pictures | Tuned on | Held out | All |")
    for part in sorted(path for path in folder.iterdir() if path.is_dir()):
        right = [
            not isinstance(reading, str) and "".join(reading.text.split()) == path.parent.name
            for path, reading, _ in read_sources(recognizer, readable_files(part))
        ]
        shares = " | ".join(f"{100 * np.mean(r):.1f}" for r in (right[::2], right[1::2], right))
        print(f"| {part.name} | {len(right)} | {shares} |", flush=True)

    rng, wrong = np.random.default_rng(0), 0
    for image, label in zip(TEST.images, TEST.labels.tolist(), strict=True):
        height = int(rng.integers(56, 224))
        ink = ink_of(image, (280, 280), height, tuple(rng.integers(0, 280 - height, 2)))
        wrong += recognizer.read(saved(paint(ink).convert("L"), "PNG")).text != str(label)
    print(f"MNIST's test digits, enlarged, moved, inverted and saved as PNG: {wrong} errors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
