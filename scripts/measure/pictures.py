"""How well composed pictures are read: python -m scripts.measure.pictures [FOLDER ...]

They are the kinds that are easily lost or mistaken, drawings, and ruled sheets, from MNIST's test
digits. The held-out single digits of each folder are also read thinned, faded and cropped.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from digitknn import InputError, Recognizer
from scripts.measure.common import TEST
from scripts.training.samples import load_samples
from tests import hands, hard_layouts, sheets

PER_KIND, SHEETS = 200, 60


def read(recognizer, picture):
    try:
        return recognizer.read(picture)
    except InputError:
        return None


def print_right(recognizer, name, pairs):
    readings = [(read(recognizer, picture), text) for picture, text in pairs]
    right = np.mean([bool(r) and r.text == text for r, text in readings])
    sure = np.mean([bool(r) and not r.unsure for r, _ in readings])
    print(f"| {name} | {len(readings)} | {right:.1%} | {sure:.0%} |", flush=True)


def main(folders):
    recognizer, rng = Recognizer(), np.random.default_rng(0)

    def composed(kind):
        return (hard_layouts.compose_hard(kind, TEST, rng) for _ in range(PER_KIND))

    print("| Kind | Pictures | Right | Sure |")
    for kind in hard_layouts.EASILY_LOST:
        print_right(recognizer, kind, composed(kind))
    texts = list(hands.STRAIGHT_DIGITS) * (PER_KIND // 5)
    large = ((hands.straight_drawing(t, rng.uniform(0.88, 0.99), rng), t) for t in texts)
    print_right(recognizer, "straight strokes that fill the pad", large)
    decimals = ((hands.straight_drawing("7.5", rng.uniform(0.25, 0.6), rng), "7.5") for _ in texts)
    print_right(recognizer, "7.5 on the pad", decimals)
    for folder in folders:
        digits = [each for each in load_samples(folder, held_out=True) if len(each.text) == 1]
        copies = ((hard_layouts.faded(Image.open(d.picture), rng), d.text) for d in digits)
        print_right(recognizer, f"{folder.name}, thinned and faded", copies)

    print("\n| Kind | Pictures with a sure wrong number |")
    for kind in hard_layouts.EASILY_MISTAKEN:
        readings = ((read(recognizer, picture), text) for picture, text in composed(kind))
        wrong = [hard_layouts.has_sure_wrong_number(r, text) for r, text in readings]
        print(f"| {kind} | {np.mean(wrong):.1%} |", flush=True)

    photos = [sheets.compose(TEST, rng) for _ in range(SHEETS)]
    cells = np.concatenate([sheets.right_cells(read(recognizer, s.grey), s) for s in photos])
    print(f"\nRuled sheets: {cells.mean():.1%} of {len(cells):,} cells right")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
