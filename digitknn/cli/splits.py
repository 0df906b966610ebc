"""The labelled sets that `evaluate` and `tune` work on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from digitknn.cli.common import as_usage_error, progress, say

if TYPE_CHECKING:
    from digitknn.datasets import Digits

FORMS = "a table, IDX images with their labels beside them, or a folder of LABEL/FILE pictures"
TrainOption = Annotated[Path | None, Option(help=f"Your own references: {FORMS}.")]
TestOption = Annotated[
    Path | None, Option(help="Your own test set, in any form that --train takes.")
]
DatasetOption = Annotated[str, Option(help="mnist, fashion-mnist, kmnist or qmnist.")]


class Splits(NamedTuple):
    train: "Digits | None"  # None is MNIST, which a recognizer loads itself
    test: "Digits"
    drawn: bool  # pictures are scored as `classify` reads them
    n_skipped: int


def load_splits(dataset: str, train: Path | None, test: Path | None) -> Splits:
    from digitknn.datasets.labelled import load_labelled
    from digitknn.datasets.mnist import load_split
    from digitknn.datasets.vision import class_name, load_dataset

    skipped = []

    def skip(path: Path, reason: str) -> None:
        skipped.append(path)
        say(f"skipped {path}: {reason}")

    with as_usage_error():
        name = class_name(dataset)
    default_train, default_test = (
        (None, load_split("t10k")) if name == "MNIST" else load_dataset(name)
    )
    with progress("Loading"):
        references = load_labelled(train, skip) if train else default_train
        queries = load_labelled(test, skip) if test else default_test
    return Splits(references, queries, test is not None and test.is_dir(), len(skipped))
