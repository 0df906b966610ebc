"""What each step of the shape method gains, by leave-one-out. Redraws docs/images/shape-*.png."""

from dataclasses import replace

import torch
from matplotlib import pyplot

from digitknn import Index, Recognizer, plots
from digitknn.evaluation import evaluate
from digitknn.recognition.methods import SHAPE
from digitknn.shape import edges, features, pooling
from digitknn.voting import vote, weigh
from scripts.measure.common import TEST, TRAIN


def measure():
    deskewed = torch.cat([edges.deskew(part) for part in TRAIN.images.split(1000)]).round().byte()
    _report("Pixels, plain vote", _vote_errors(TRAIN.images, "uniform"))
    _report("Margin weights", _vote_errors(TRAIN.images, "margin"))
    _report("Deskewing", _vote_errors(deskewed, "margin"))
    _report("Edge directions", _vote_errors(features.shape_features(TRAIN.images), "margin"))
    recognizer = Recognizer()
    elastic_only = replace(SHAPE, reranking=replace(SHAPE.reranking, hubness_power=0))
    _report("Elastic matching of close calls", evaluate(Recognizer(elastic_only)).errors)
    results = evaluate(recognizer), evaluate(recognizer, TEST)
    _report("Correction for hubness", results[0].errors)
    for result in results:
        print(*result.summary()[::2])
    _draw_features(deskewed)
    _draw_close_call(recognizer)


def _vote_errors(vectors, weights):
    distances, indices = Index(vectors).search_self(20)
    labels = TRAIN.labels.to(indices.device)
    return int(
        (vote(labels[indices], weigh(distances, weights), 10, "nearest").winners != labels).sum()
    )


def _report(step, errors):
    print(f"| {step} | {errors:,} | {errors / len(TRAIN.labels):.2%} |", flush=True)


def _draw_features(deskewed):
    chosen = [0, 2, 3, 5, 7, 15, 17, 21]
    figure, axes = pyplot.subplots(3, figsize=(8, 3.9), layout="constrained")
    plots.digit_grid(TRAIN.images[chosen], ax=axes[0]).set_title("As written")
    plots.digit_grid(deskewed[chosen], ax=axes[1]).set_title("Deskewed")
    planes = features.shape_features(TRAIN.images[21:22]).view(pooling.GRID, pooling.GRID, -1)
    framed = torch.nn.functional.pad(planes.permute(0, 2, 1).float(), (0, 1), value=torch.nan)
    axes[2].imshow(framed.flatten(1), cmap="Blues")
    axes[2].set_title("The last one's features: its edges in each of 12 directions, at 6×6 places")
    axes[2].set_axis_off()
    figure.savefig("docs/images/shape-features.png", dpi=100)


def _draw_close_call(recognizer):
    """The first training digit that re-ranking puts right."""
    before = next(Recognizer(replace(SHAPE, reranking=None)).rankings()).answer(20, "nearest")
    after = next(recognizer.rankings()).answer(20, "nearest")
    truths = TRAIN.labels[: len(after.labels)]
    number = int(((before.labels.cpu() != truths) & (after.labels.cpu() == truths)).nonzero()[0])
    figure, axes = pyplot.subplots(2, figsize=(8, 2.7), layout="constrained")
    for ax, answers, title in zip(
        axes, (before, after), ("By features", "After re-ranking"), strict=True
    ):
        shown = [number, *answers.neighbors[number, :9].tolist()]
        captions = [f"query: {truths[number]}", *TRAIN.labels[shown[1:]].tolist()]
        plots.digit_grid(TRAIN.images[shown], captions, ax=ax)
        ax.set_title(
            f"{title}: {answers.labels[number]}, with {answers.shares[number]:.0%} of the vote"
        )
    figure.savefig("docs/images/shape-close-call.png", dpi=100)
