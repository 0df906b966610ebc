"""What the worker processes do. Each job has a seed, so their number makes no difference."""

import functools

import cv2
import numpy as np
import torch

from digitknn import InputError, load_mnist
from digitknn.datasets.synthetic import load_synthetic
from digitknn.reading.cells import TablePage
from digitknn.reading.evidence import Judge
from digitknn.reading.guesses import SECOND, first_layout, second_layout
from digitknn.reading.lattices import find_lattices
from digitknn.reading.reader import Reader, everywhere
from digitknn.reading.writing import find_writing
from digitknn.recognition.methods import SHAPE
from digitknn.recognition.references import References, ReferenceSet
from scripts.training.costs import example_of
from scripts.training.numbers import contest_of
from scripts.training.pictures import synthetic_sample
from scripts.training.references import references_from
from scripts.training.samples import distorted

HELD_BACK = 5000  # the last training digits are no references while the model is fitted on them


def use_one_thread():
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


@functools.cache
def train_split():
    """The references, and the digits that are held back."""
    train = load_mnist()[0]
    return train[:-HELD_BACK], train[-HELD_BACK:]


@functools.cache
def judge():
    origins, all_digits = ("train", "drawn", "other"), (train_split()[0], *load_synthetic())
    sets = [
        ReferenceSet(origin, digits, SHAPE, torch.device("cpu"))
        for origin, digits in zip(origins, all_digits, strict=True)
    ]
    return Judge(References(sets[:2]), References(sets[2:]))


def as_arrays(digits):
    return digits.images.numpy(), digits.labels.numpy()


def draw_references(seeds):
    mnist = as_arrays(train_split()[0])
    return [references_from(mnist, np.random.default_rng(seed)) for seed in seeds]


def sample_and_page(seed, sample, distort):
    """Without a sample, a synthetic one is made."""
    rng = np.random.default_rng(seed)
    if sample is None:
        sample = synthetic_sample(as_arrays(train_split()[1]), rng)
    elif distort:
        sample = distorted(sample, rng)
    try:
        return sample, find_writing(sample.picture)
    except InputError:
        return sample, None


def gather_examples(tasks):
    """A distorted copy is seen by any guess, since the costs serve them all."""
    samples, layouts = [], []
    for seed, sample, distort in tasks:
        sample, page = sample_and_page(seed, sample, distort)
        layout = first_layout(page) if page and not sample.is_trap else None
        guess = SECOND[np.random.default_rng(seed).integers(len(SECOND))]
        if layout and distort and guess.erases and not guess.is_one_digit:
            layout = second_layout(layout, guess) or layout
        samples.append(sample)
        layouts.append(layout)
    lines = ((layout, line) for layout in filter(None, layouts) for line in layout.lines)
    lattices = list(find_lattices(judge(), lines))
    return [
        layout
        and example_of(
            sample,
            [lattice for lattice in lattices if lattice.layout is layout],
            isinstance(layout.page, TablePage),
        )
        for sample, layout in zip(samples, layouts, strict=True)
    ]


def all_views(model, tasks):
    """Each task's sample, and what every guess makes of it."""
    found, reader = [sample_and_page(*task) for task in tasks], Reader(judge(), model)
    firsts = reader.first_views([page for _, page in found if page])
    everything = [dict.fromkeys(SECOND, (everywhere(view.layout.page),)) for view in firsts]
    seconds = reader.second_views(firsts, everything)
    views = {first.layout.page: [first, *own] for first, own in zip(firsts, seconds, strict=True)}
    return [(sample, views.get(page, [])) for sample, page in found]


def gather_contests(model, tasks):
    return [contest_of(sample, views) for sample, views in all_views(model, tasks)]
