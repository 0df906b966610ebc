"""Drawing the synthetic references.

Synthetic lines go through the same stages as real pictures. A candidate that holds one whole
character gets its label, and one that clearly does not is "not a digit".
"""

import cv2
import numpy as np
import torch

from digitknn import Index, InputError, Recognizer
from digitknn.datasets.synthetic import MARKS, NOT_A_DIGIT
from digitknn.preprocessing.normalize import scale_and_centre_all
from digitknn.preprocessing.rendering import INK
from digitknn.reading.candidates import MIN_DIGIT_HEIGHT, find_candidates
from digitknn.reading.guesses import first_layout
from digitknn.reading.strips import cut_strip
from digitknn.reading.writing import find_writing
from digitknn.shape import shape_features
from scripts.training.characters import HEIGHT
from scripts.training.writing import photograph, random_hand, random_view, write

N_LINES = 24_000
HANDS = 0.64, 0.08, 0.22, 0.01, 0.05  # shares, as in writing.py
# Zeros come in runs, and are the most often linked.
FREQUENCIES = (
    {"0": 0.13, "1": 0.11}
    | dict.fromkeys("23456789", 0.08)
    | dict.fromkeys(MARKS, 0.01)
    | {"?": 0.04, "$": 0.016, "x": 0.012, "@": 0.008, ":": 0.004}
)
# Intersection over union, of a candidate's ink and a character's.
WHOLE, NOT_WHOLE = 0.76, 0.64
PARTS_PER_LINE = 1.1  # candidates that are kept for being no whole character
JUST_LIKE, NEAR = 110_000, 130_000  # squared distances


def references_from(mnist, rng):
    """The images and labels that one line gives."""
    text = "".join(rng.choice(list(FREQUENCIES), rng.integers(2, 6), p=list(FREQUENCIES.values())))
    if rng.random() < 0.12:
        text = f"{rng.integers(1, 100)}{rng.choice(['00', '000', '.000'])}"
    hand = random_hand(rng, HANDS)
    ink, layers = write(text, hand, mnist, rng)
    if rng.random() < 0.1:  # an underline through the feet leaves stubs when it is erased
        top = round(HEIGHT * rng.uniform(1.38, 1.55))
        ink[top : top + max(2, round(hand.pen * rng.uniform(0.5, 1)))] = rng.uniform(0.6, 1)
    view = random_view(rng, slant=0.03 if hand.kind == "print" else 0.2)
    try:
        layout = first_layout(find_writing(photograph(view(ink), rng), close_up=False))
    except InputError:
        return []
    layers = np.stack([cv2.resize(view(layer), layout.ink.shape[::-1]) for layer in layers])
    return [each for line in layout.lines for each in _labelled(layout, line, layers, text, rng)]


def _labelled(layout, line, layers, text, rng):
    strip = cut_strip(layout, line)
    candidates = find_candidates(strip, layout)
    n, runs = candidates.n_pieces, candidates.runs[candidates.n_pieces :]
    rows, columns = np.nonzero((candidates.pieces.image >= 0) & (strip.even > INK))
    x, y = (strip.transform @ [columns + 0.5, rows + 0.5, np.ones(len(rows))]).astype(int)
    inks = layers[:, y.clip(0, layers.shape[1] - 1), x.clip(0, layers.shape[2] - 1)]
    # Where two characters overlap, either may have the ink.
    owns = (inks > 0.6 * inks.max(axis=0)) * strip.even[rows, columns]
    pieces = candidates.pieces.image[rows, columns]
    holds = ((pieces >= runs[:, :1]) & (pieces < runs[:, 1:])).astype(np.float32)
    shared, held = holds @ owns.T, holds @ strip.even[rows, columns]
    overlaps = shared / (held[:, None] + owns.sum(axis=1) - shared)
    if len(runs) == 0:
        return []
    labels = {
        overlaps[:, place].argmax(): ("0123456789" + MARKS + character).index(character)
        for place, character in enumerate(text)
        if overlaps[:, place].max() >= WHOLE
    }
    is_part = overlaps.max(axis=1) < NOT_WHOLE
    parts = np.flatnonzero(is_part & (candidates.shapes.height[n:] >= MIN_DIGIT_HEIGHT))
    labels |= dict.fromkeys(
        rng.permutation(parts)[: int(PARTS_PER_LINE + rng.random())], NOT_A_DIGIT
    )
    images = scale_and_centre_all(candidates.inks(np.array(list(labels), int) + n))
    return list(zip(images, labels.values(), strict=True))


def worth_keeping(images, labels, train):
    """A synthetic digit goes if it came out just like another digit of MNIST (Wilson's editing),
    if MNIST reads it well already (Hart's condensing), or if it would mislead.
    """
    is_kept = labels >= 10
    digits = np.flatnonzero(~is_kept)
    answers = Recognizer(device="cpu", references=train).answer(images[digits])
    nearest, shares = answers.distances.amin(dim=1).numpy(), answers.shares.numpy()
    agrees = answers.labels.numpy() == labels[digits]
    is_misleading = ~agrees & (shares > 0.8) & (nearest < JUST_LIKE)
    is_needless = agrees & (shares > 0.95) & (nearest < NEAR)
    digits = digits[~is_misleading & ~is_needless]
    is_kept[digits[~_does_harm(images[digits], labels[digits], train)]] = True
    return is_kept


def _does_harm(images, labels, train):
    """Whether each would vote, with the wrong label, on two or more of MNIST's training digits."""
    vectors = shape_features(train.images)
    reach = 1.1 * Index(vectors, device="cpu").search_self(8).distances[:, -1:].numpy()
    found = Index(shape_features(torch.from_numpy(images)), device="cpu").search(vectors, 10)
    voters = found.indices.numpy()
    is_wrong = (found.distances.numpy() < reach) & (labels[voters] != train.labels.numpy()[:, None])
    return np.bincount(voters[is_wrong], minlength=len(labels)) >= 2
