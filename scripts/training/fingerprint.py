"""What the stages made of a few pictures when the references and the model were last made.

The suite compares it with what they make now. If the two differ, train again.
"""

from pathlib import Path

import numpy as np

from digitknn import InputError, load_mnist
from digitknn.preprocessing.normalize import scale_and_centre_all
from digitknn.reading.candidates import find_candidates
from digitknn.reading.guesses import SECOND, first_layout, second_layout
from digitknn.reading.strips import cut_strip
from digitknn.reading.writing import find_writing
from scripts.training.pictures import KINDS, Scribe

PATH = Path(__file__).with_name("fingerprint.npz")


def fingerprint_of(picture):
    """For each guess: how many candidates it has, their mean shape, and their mean image."""
    try:
        first = first_layout(find_writing(picture))
    except InputError:
        return np.zeros(0, np.float32)
    values = []
    for layout in filter(None, [first, *(second_layout(first, guess) for guess in SECOND)]):
        for line in layout.lines[:1]:
            candidates = find_candidates(cut_strip(layout, line), layout)
            images = scale_and_centre_all(candidates.inks(np.arange(len(candidates.runs))))
            coarse = images.mean(axis=0).reshape(4, 7, 4, 7).mean(axis=(1, 3)) / 100
            values += [len(images), *np.mean(candidates.shapes, axis=1), *coarse.ravel()]
    return np.array(values, np.float32)


def save(seed):
    digits, rng, arrays = load_mnist()[0][:1000], np.random.default_rng(seed), {}
    for kind in KINDS:
        scribe = Scribe(kind, (digits.images.numpy(), digits.labels.numpy()), rng)
        arrays[kind] = getattr(scribe, kind)().picture
        arrays[f"{kind} gives"] = fingerprint_of(arrays[kind])
    np.savez_compressed(PATH, **arrays)


def changed_kinds():
    with np.load(PATH) as stored:
        pairs = {kind: (stored[f"{kind} gives"], fingerprint_of(stored[kind])) for kind in KINDS}
    return [
        kind
        for kind, (before, now) in pairs.items()
        if before.shape != now.shape or not np.allclose(before, now, atol=0.01)
    ]
