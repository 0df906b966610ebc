"""Draws the reader's references anew: python -m scripts.training.references

Made-up lines go through the same preprocessing as real pictures. A candidate that holds one whole
character gets its label, and one that clearly does not is "not a digit". Then fit the weights.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from digitknn import Index, InputError, Recognizer, load_mnist
from digitknn.datasets.synthetic import MARKS, NOT_A_DIGIT, PATH, save_synthetic
from digitknn.preprocessing import find_writing
from digitknn.preprocessing.candidates import INK, MIN_DIGIT_HEIGHT
from digitknn.shape import shape_features
from scripts.training.writing import write_line

N_LINES = 24_000
HELD_BACK = 5000  # the last training digits are kept for fitting the weights
# Intersection over union, of a candidate's ink and a character's.
WHOLE, NOT_WHOLE = 0.76, 0.64
OTHERS_PER_LINE = 2
OTHERS_KEPT = 0.6
JUST_LIKE, NEAR = 110_000, 130_000  # squared distances


def labelled_candidates(written):
    try:
        page = find_writing(written.picture)
    except InputError:
        return
    for candidates in page.candidates():
        strip = candidates.strip
        n, runs = candidates.n_pieces, candidates.runs[candidates.n_pieces :]
        rows, columns = np.nonzero((candidates.pieces >= 0) & (strip.even > INK))
        x, y = (strip.transform @ [columns + 0.5, rows + 0.5, np.ones(len(rows))]).astype(int)
        inks = written.layers[:, y.clip(0, page.ink.shape[0] - 1), x.clip(0, page.ink.shape[1] - 1)]
        # Where two characters overlap, either may have the ink.
        owns = (inks > 0.6 * inks.max(axis=0)) * strip.even[rows, columns]
        pieces = candidates.pieces[rows, columns]
        holds = (pieces >= runs[:, :1]) & (pieces < runs[:, 1:])
        shared, held = holds @ owns.T, holds @ strip.even[rows, columns]
        overlaps = shared / (held[:, None] + owns.sum(axis=1) - shared)
        heights = (candidates.shapes.bottom - candidates.shapes.top)[n:]
        for run, image in enumerate(candidates.images(np.arange(n, len(candidates.runs)))):
            best = overlaps[run].argmax()
            character, overlap = written.text[best], overlaps[run, best]
            if overlap >= WHOLE and run == overlaps[:, best].argmax():
                yield image, True, ("0123456789" + MARKS + "?").index(character)
            elif overlap < NOT_WHOLE and heights[run] >= MIN_DIGIT_HEIGHT:
                yield image, False, NOT_A_DIGIT


def references_from(seeds):
    train = load_mnist()[0][:-HELD_BACK]
    mnist, kept = (train.images.numpy(), train.labels.numpy()), []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        round_sum = f"{rng.integers(1, 100)}{rng.choice(['00', '000', '.000'])}"
        text = round_sum if rng.random() < 0.15 else None
        found = list(labelled_candidates(write_line(rng, mnist, text=text)))
        others = [each for each in found if not each[1]]
        kept += [each for each in found if each[1]]
        kept += [others[n] for n in rng.permutation(len(others))[:OTHERS_PER_LINE]]
    return np.stack([each[0] for each in kept]), np.array([each[2] for each in kept])


def worth_keeping(images, labels):
    """A drawn digit goes if it came out just like another digit of MNIST (Wilson's editing), or
    if MNIST reads it well already (Hart's condensing).
    """
    answers = Recognizer(device="cpu").answer(images)
    nearest, shares = answers.distances.amin(dim=1).numpy(), answers.shares.numpy()
    agrees = answers.labels.numpy() == labels
    is_misleading = ~agrees & (shares > 0.8) & (nearest < JUST_LIKE)
    is_needless = agrees & (shares > 0.95) & (nearest < NEAR)
    is_sampled = np.random.default_rng(0).random(len(labels)) < OTHERS_KEPT
    return np.where(labels < 10, ~is_misleading & ~is_needless, is_sampled | (labels < NOT_A_DIGIT))


def does_harm(images, labels):
    """Whether each would vote, with the wrong label, on two or more of MNIST's training digits."""
    train = load_mnist()[0][:-HELD_BACK]
    vectors, is_digit = shape_features(train.images), np.flatnonzero(labels < 10)
    reach = 1.1 * Index(vectors).search_self(8).distances[:, -1:].cpu().numpy()
    found = Index(shape_features(torch.from_numpy(images[is_digit]))).search(vectors, 10)
    voters = is_digit[found.indices.numpy()]
    is_wrong = (found.distances.numpy() < reach) & (labels[voters] != train.labels.numpy()[:, None])
    return np.bincount(voters[is_wrong], minlength=len(labels)) >= 2


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        parts = list(pool.map(references_from, np.arange(N_LINES).reshape(-1, 500)))
    images, labels = (np.concatenate([part[n] for part in parts]) for n in (0, 1))
    is_kept = worth_keeping(images, labels)
    images, labels = images[is_kept], labels[is_kept]
    is_kept = ~does_harm(images, labels)
    images, labels = images[is_kept], labels[is_kept]
    save_synthetic(images, labels)
    print(f"{PATH.name}: {PATH.stat().st_size:,} bytes; by label {np.bincount(labels).tolist()}")
