"""`Recognizer` joins preprocessing, features, search and the vote."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.constants import MethodName, Ties
from digitknn.datasets.digits import Digits, as_digits, as_images
from digitknn.datasets.mnist import load_split
from digitknn.devices import DeviceLike, resolve_device
from digitknn.errors import check_choice
from digitknn.recognition.methods import Method, find_method
from digitknn.recognition.predictions import Prediction, predictions_of
from digitknn.recognition.ranking import Answers, Ranking, rank
from digitknn.recognition.readings import Reading, best_reading
from digitknn.recognition.references import Origin, References, ReferenceSet
from digitknn.search.index import check_k

if TYPE_CHECKING:
    from digitknn.preprocessing import Glyph, Page, Picture

IMAGES_PER_BATCH = {"cpu": 10_000, "cuda": 60_000}
NEIGHBORS_PER_BATCH = 80_000  # a reading holds the image of each


class Recognizer:
    """Reads digits by letting their k nearest references vote.

    Args:
        method: "shape" compares edge directions and weighs the vote; "pixels" is the plain
            majority of the nearest pixel vectors.
        ties: a tied vote goes to the class with the "nearest" member, or the "lowest" label.
        references: images and labels to use instead of MNIST's training set.
        examples: a folder of taught pictures, as LABEL/FILE.
        device, backend: as for `Index`.
    """

    def __init__(
        self,
        method: MethodName | Method = "shape",
        k: int = 20,
        ties: Ties = "nearest",
        device: DeviceLike = "auto",
        references: Digits | tuple[Any, Any] | None = None,
        examples: str | os.PathLike[str] | None = None,
        backend: str = "auto",
    ) -> None:
        check_choice("ties", ties, Ties)
        self.method, self.k, self.ties = find_method(method), k, ties
        self.device, self._backend = resolve_device(device), backend
        self._uses_mnist = references is None
        digits = load_split("train") if references is None else as_digits(*references)
        check_k(k, len(digits.labels))
        self.train = self._reference_set("train", digits)
        self._taught: list[ReferenceSet] = []
        if examples is not None:
            from digitknn.datasets.taught import load_examples

            self.use_examples(load_examples(Path(examples)))

    @property
    def backend(self) -> str:
        """The back end that served the latest search."""
        return self.train.index.backend

    def prepare(self, n_images: int = 1_000_000) -> None:
        """Do now the set-up that so many images will repay, instead of while they wait."""
        self.train.index.prepare(n_images, self.method.search_depth(self.k, len(self.train)))

    def use_examples(self, examples: Digits) -> None:
        """Replace the taught examples. Searches that are under way keep the old ones."""
        self._taught = [self._reference_set("taught", examples)] if len(examples.labels) else []

    def predict(self, images: Any) -> Tensor:
        """Labels (n,) of one or many prepared 28×28 images, on the images' device."""
        images = as_images(images)
        labels = [ranking.answer(self.k, self.ties).labels for ranking in self.rankings(images)]
        return torch.cat(labels).to(images.device)

    def answer(self, images: Any) -> Answers:
        """Like `predict`, with each label's share of the vote, its neighbours and `unsure`."""
        images = as_images(images)
        parts = [ranking.answer(self.k, self.ties) for ranking in self.rankings(images)]
        return Answers(
            *(torch.cat(column).to(images.device) for column in zip(*parts, strict=True))
        )

    def rankings(self, images: Any = None, drawn: bool = False) -> Iterator[Ranking]:
        """Candidates for `images`, a batch at a time. Without images: leave-one-out.

        `drawn` adds the drawn references, as `read` does.
        """
        size = IMAGES_PER_BATCH[self.device.type]
        if images is not None:
            references = self._references(drawn)
            for batch in as_images(images).split(size):
                yield self._rank(batch, references, self.k)
            return
        check_k(self.k, len(self.train) - 1)
        depth = self.method.search_depth(self.k, len(self.train) - 1)
        for start in range(0, len(self.train), size):
            rows = slice(start, start + size)
            found = self.train.index.search_self(depth, rows)
            yield rank(self.method, References([self.train]), self.train.images[rows], found)

    def read(
        self, picture: "Picture", single: bool = False, normalize: bool = True, k: int | None = None
    ) -> Reading:
        """The digits in any picture: a path, a file's bytes, a PIL image or an array.

        `single` says that it holds one digit. `normalize=False` only shrinks the whole picture,
        to show why scaling and centring matter. `k` replaces the recognizer's for this call.
        """
        from digitknn.preprocessing import find_digits

        return self.read_pages([find_digits(picture, single, normalize)], k)[0]

    def read_pages(self, pages: Sequence["Page"], k: int | None = None) -> list[Reading]:
        """The second half of `read`, for many results of `find_digits` at once."""
        references = self._references(drawn=True)

        def read_glyphs(groups: Sequence[Sequence["Glyph"]]) -> list[list[Prediction]]:
            images = torch.from_numpy(np.stack([g.image for group in groups for g in group]))
            digits = self._digits(images, references, k)
            return [
                [replace(next(digits), box=g.box, row=g.row) for g in group] for group in groups
            ]

        readings = []
        for page, wholes in zip(pages, read_glyphs([page.glyphs for page in pages]), strict=True):
            digits: list[Prediction] = []
            for glyph, whole in zip(page.glyphs, wholes, strict=True):
                cuts = (
                    page.cuts_of(glyph)
                    if whole.ballots.distances.min() > 0.75 * self.method.unsure_distance
                    else []
                )
                digits += best_reading(whole, read_glyphs(cuts) if cuts else [])
            readings.append(Reading(self.method.name, digits, page))
        return readings

    def read_prepared(self, images: Any) -> Iterator[Reading]:
        """One reading for each prepared 28×28 image. The answers are those of `predict`."""
        for digit in self._digits(as_images(images).cpu(), self._references(drawn=False)):
            yield Reading(self.method.name, [digit])

    def _digits(
        self, images: Tensor, references: References, k: int | None = None
    ) -> Iterator[Prediction]:
        k = self.k if k is None else k
        check_k(k, references.size)
        for batch in images.split(max(1, NEIGHBORS_PER_BATCH // k)):
            ranking = self._rank(batch, references, k)
            yield from predictions_of(ranking, k, self.ties)

    def _rank(self, images: Tensor, references: References, k: int) -> Ranking:
        images = images.to(self.device)
        depth = self.method.search_depth(k, references.size)
        found = references.search(self.method.features(images), depth)
        return rank(self.method, references, images, found)

    def _references(self, drawn: bool) -> References:
        extra = [self._drawn] if drawn and self._uses_mnist else []
        return References([self.train, *self._taught, *extra])

    @functools.cached_property
    def _drawn(self) -> ReferenceSet:
        from digitknn.datasets.synthetic import load_synthetic

        return self._reference_set("drawn", load_synthetic())

    def _reference_set(self, origin: Origin, digits: Digits) -> ReferenceSet:
        return ReferenceSet(origin, digits, self.method, self.device, self._backend)
