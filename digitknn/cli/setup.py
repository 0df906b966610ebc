"""From options to what a command works with: a device, methods, and labelled sets."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from digitknn._utils.constants import MethodName, Metric
from digitknn.cli.terminal import as_usage_error, progress, say
from digitknn.errors import InputError

if TYPE_CHECKING:
    import torch

    from digitknn.datasets import Digits
    from digitknn.recognition.methods import Method

# The CPU reads so many within about a second, which is less than CUDA and Triton take to start.
FEW_PAGES = 50


class Splits(NamedTuple):
    train: "Digits | None"  # None is MNIST, which a recognizer loads itself
    test: "Digits"

    @property
    def skipped(self) -> list[str]:
        return [line for each in self if each and each.source for line in each.source.skipped]


def choose_device_for(paths: Sequence[Path], device: str) -> "torch.device":
    """For a few pictures, auto is the CPU, and CUDA is not even started."""
    from digitknn.batches import are_few_pictures

    if device == "auto" and are_few_pictures(paths, FEW_PAGES):
        say("Using the CPU: it reads a few pictures before a GPU would have started.")
        device = "cpu"
    return choose_device(device)


def choose_device(device: str) -> "torch.device":
    import torch

    from digitknn.devices import resolve_device, why_no_cuda

    with as_usage_error():
        chosen = resolve_device(device)
    if device == "auto" and not torch.cuda.is_available():  # else `resolve_device` has said why
        say(f"Using the CPU: {why_no_cuda()}.")
    return chosen


def choose_methods(
    names: Sequence[MethodName] | None, metrics: Sequence[Metric] | None
) -> list["Method"]:
    """Every combination. Both methods if the options name none; the last is the default."""
    from digitknn.recognition.methods import find_method

    if not names:
        names = ["pixels"] if metrics else get_args(MethodName)
    methods = []
    with as_usage_error():
        for name in names:
            has_own_distance = name == "shape" and "pixels" in names  # the metrics are for pixels
            own_metrics = metrics if metrics and not has_own_distance else [None]
            methods += [find_method(name, metric) for metric in own_metrics]
    return list(dict.fromkeys(methods))


def compile_pattern(pattern: str | None) -> re.Pattern[str] | None:
    with as_usage_error():
        try:
            return None if pattern is None else re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"--pattern {pattern} is no regular expression: {error}") from error


def load_splits(dataset: str, train: Path | None, test: Path | None) -> Splits:
    from digitknn.datasets.labelled import load_labelled
    from digitknn.datasets.mnist import load_split
    from digitknn.datasets.vision import class_name, load_dataset

    with as_usage_error():
        name = class_name(dataset)
    standard = Splits(None, load_split("t10k")) if name == "MNIST" else Splits(*load_dataset(name))
    with progress("Loading"):
        return Splits(
            load_labelled(train, "train") if train else standard.train,
            load_labelled(test, "test") if test else standard.test,
        )


def take_references(train: "Digits | None", size: int | None) -> "Digits | None":
    """The first `size`. A set that is in order of label is thinned evenly instead."""
    import torch

    from digitknn.datasets.mnist import load_split

    if size is None:
        return train
    train = train or load_split("train")
    with as_usage_error():
        if size > len(train):
            raise InputError(f"--train-size is {size:,}, but there are {len(train):,} references")
    is_in_order = len(train.labels.unique_consecutive()) == len(train.labels.unique())
    return train[torch.arange(size) * len(train) // size] if is_in_order else train[:size]
