"""Draws the synthetic references and fits the reader's model: python -m scripts.training FOLDER ...

It fits on synthetic pictures, and on the tuning half of each folder's sets (see samples.py). The
same seed, folders and library versions give the same files.
"""

import argparse
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from digitknn.datasets.synthetic import save_synthetic
from digitknn.reading.costs import SYMBOLS
from digitknn.reading.model import FOLDER, Model
from scripts.training import fingerprint, jobs, ramps
from scripts.training.costs import fit_costs
from scripts.training.numbers import fit_numbers
from scripts.training.references import N_LINES, worth_keeping
from scripts.training.samples import load_samples

DISTORTED_COPIES = 3  # of each real picture of several characters
SYNTHETIC_FOR_COSTS, SYNTHETIC_FOR_NUMBERS = 6000, 4000
TASKS_PER_JOB = 60


def in_parallel(job, tasks):
    parts = [tasks[n : n + TASKS_PER_JOB] for n in range(0, len(tasks), TASKS_PER_JOB)]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=jobs.use_one_thread) as pool:
        return [result for results in pool.map(job, parts) for result in results]


def draw_references(seed):
    lines = in_parallel(jobs.draw_references, [(seed, n) for n in range(N_LINES)])
    images, labels = map(np.array, zip(*(each for line in lines for each in line), strict=True))
    is_kept = worth_keeping(images, labels, jobs.train_split()[0])
    save_synthetic(images[is_kept], labels[is_kept])
    print(f"References by label: {np.bincount(labels[is_kept]).tolist()}", flush=True)


def fit_model(seed, samples):
    """How far to trust a reading is learnt from readings by costs that never saw that picture."""
    real = [((seed, 1, n), sample, False) for n, sample in enumerate(samples)]
    copies = [
        ((seed, 2 + copy, n), sample, True)
        for copy in range(DISTORTED_COPIES)
        for n, sample in enumerate(samples)
        if len(sample.text) > 1
    ]
    tasks = real + copies
    folds = [task[0][-1] % 2 for task in tasks] + [None] * SYNTHETIC_FOR_COSTS
    tasks += [((seed, 8, n), None, False) for n in range(SYNTHETIC_FOR_COSTS)]
    examples = in_parallel(jobs.gather_examples, tasks)

    def costs_without(fold):
        own = [e for e, f in zip(examples, folds, strict=True) if e and (f is None or f != fold)]
        skips, runs, votes = fit_costs(own)
        return Model(runs, votes, skips, drafts=None, rivals=None)

    contests, synthetic = [], [((seed, 9, n), None, False) for n in range(SYNTHETIC_FOR_NUMBERS)]
    for fold in (0, 1):
        job = functools.partial(jobs.gather_contests, costs_without(fold))
        contests += in_parallel(job, real[fold::2] + synthetic[fold::2])
    drafts, rivals = fit_numbers(contests)
    return costs_without(None)._replace(drafts=drafts, rivals=rivals)


def save_model(model):
    symbols = [symbol or "nothing" for symbol in SYMBOLS]
    for name, outputs in zip(
        Model._fields, (symbols, ["cost"], ["cost"], ["log odds"], ["log odds"]), strict=True
    ):
        ramps.save(getattr(model, name), FOLDER / f"{name}.csv", outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    samples = [each for path in options.folders for each in load_samples(path, held_out=False)]
    draw_references(options.seed)
    save_model(fit_model(options.seed, samples))
    fingerprint.save(options.seed)


if __name__ == "__main__":
    main()
