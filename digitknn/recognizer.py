"""`Recognizer` joins preprocessing, features, search and the vote."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from digitknn._utils.constants import MethodName, Metric, Ties
from digitknn._utils.tensors import TensorLike
from digitknn.datasets.digits import Digits, as_images
from digitknn.datasets.labelled import LabelledImages, as_labelled
from digitknn.datasets.mnist import load_split
from digitknn.devices import DeviceLike, cpu_if_card_is_full, resolve_device
from digitknn.errors import InputError, check_choice
from digitknn.reading.readings import Reading
from digitknn.recognition.methods import SHAPE, Method, find_method
from digitknn.recognition.predictions import Prediction, predictions_of
from digitknn.recognition.ranking import Answers, Ranking, rank
from digitknn.recognition.references import Origin, References, ReferenceSet
from digitknn.search import Neighbors
from digitknn.search.index import check_k

if TYPE_CHECKING:
    from digitknn.preprocessing import Box, NoDigitFound, Page, Picture
    from digitknn.reading.glyphs import Glyph
    from digitknn.reading.reader import Reader

Pattern = str | re.Pattern[str] | None
IMAGES_PER_BATCH = {"cpu": 10_000, "cuda": 60_000}
NEIGHBORS_PER_BATCH = 2_400_000  # keeps memory the same for any k


class Recognizer:
    """Reads digits by letting their k nearest references vote.

    Args:
        method: "shape" compares edge directions and weighs the vote; "pixels" is the plain
            majority of the nearest pixel vectors. By default shape, unless a metric is given.
        ties: a tied vote goes to the class with the "nearest" member, or the "lowest" label.
        references: labelled images to use instead of MNIST's training set.
        examples: a folder of taught pictures, as LABEL/FILE.
        device, backend: as for `Index`.
        metric: for the pixel method, "euclidean", "manhattan" or "cosine".
    """

    def __init__(
        self,
        method: MethodName | Method | None = None,
        k: int = 20,
        ties: Ties = "nearest",
        device: DeviceLike = "auto",
        references: LabelledImages | None = None,
        examples: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        metric: Metric | None = None,
    ) -> None:
        check_choice("ties", ties, Ties)
        self.method, self.k, self.ties = find_method(method, metric), k, ties
        self.uses_mnist = references is None
        digits = load_split("train") if references is None else as_labelled(references, "train")
        check_k(k, len(digits))
        self.train = cpu_if_card_is_full(
            lambda where: ReferenceSet("train", digits, self.method, where, backend),
            resolve_device(device),
            may_leave=backend == "auto",
        )
        self.device = self.train.images.device
        self._taught: dict[Method, ReferenceSet] = {}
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
        methods = {self.method, SHAPE} if len(examples) else ()
        self._taught = {m: ReferenceSet("taught", examples, m, self.device) for m in methods}

    def predict(self, images: TensorLike | Digits) -> Tensor:
        """Labels (n,) of one or many prepared 28×28 images, on the images' device."""
        images = as_images(images)
        labels = [ranking.vote(self.k, self.ties).winners for ranking in self.rankings(images)]
        return torch.cat(labels).to(images.device)

    def predict_proba(self, images: TensorLike | Digits) -> Tensor:
        """Each label's share of the vote, (n, n_classes). Column j is label j."""
        images = as_images(images)
        shares = [ranking.vote(self.k, self.ties).shares for ranking in self.rankings(images)]
        return torch.cat(shares).to(images.device)

    def answer(self, images: TensorLike | Digits) -> Answers:
        """Like `predict`, with each label's share of the vote, its neighbours and `unsure`."""
        images = as_images(images)
        parts = [ranking.answer(self.k, self.ties) for ranking in self.rankings(images)]
        columns = ([getattr(part, name) for part in parts] for name in Answers._fields)
        return Answers(*(torch.cat(column).to(images.device) for column in columns))

    def rankings(
        self, images: TensorLike | None = None, synthetic: bool = False
    ) -> Iterator[Ranking]:
        """Candidates for `images`, a batch at a time. Without images: leave-one-out.

        `synthetic` adds the synthetic references, as `read` does.
        """
        if images is not None:
            return self._rankings(as_images(images), self._references(synthetic), self.k)
        check_k(self.k, len(self.train) - 1)
        return self._leave_one_out()

    def read(
        self,
        picture: "Picture",
        single: bool = False,
        normalize: bool = True,
        k: int | None = None,
        page: int | None = None,
        pattern: Pattern = None,
    ) -> Reading:
        """The numbers in any picture: a path, a file's bytes, a PIL image or an array.

        `single` says that it holds one digit. `normalize=False` only shrinks the whole picture,
        to show with the pixel method why scaling and centring matter; shape centres by itself.
        `k` replaces the recognizer's for this call.
        `page`, from 1, chooses a page of a TIFF or PDF that has several.
        `pattern` is a regular expression that each number should match in full.
        """
        from digitknn.reading.writing import find_writing

        found = find_writing(picture, single, page, close_up=normalize)
        if normalize:
            (reading,) = self.read_pages([found], k, pattern)
            if isinstance(reading, InputError):
                raise reading
            return reading
        (digit,) = self._predictions(torch.from_numpy(found.shrunk()[None]), k, synthetic=True)
        return Reading.of_one(replace(digit, box=found.region), found)

    def read_pages(
        self, pages: Sequence["Page"], k: int | None = None, pattern: Pattern = None
    ) -> list["Reading | NoDigitFound"]:
        """The second half of `read`, for many results of `find_writing` at once."""
        from digitknn.reading.numbers import readings_of
        from digitknn.reading.patterns import as_pattern

        reader, compiled = self._reader(), None if pattern is None else as_pattern(pattern)
        references, k = self._references(synthetic=True), self.k if k is None else k
        check_k(k, references.size)

        def vote(glyphs: list["Glyph"]) -> list[Prediction]:
            images, distances, indices = (
                torch.from_numpy(
                    np.stack([getattr(g.lattice.evidence, name)[g.row] for g in glyphs])
                )
                for name in ("images", "distances", "indices")
            )
            if references != reader.judge.digits or k > SHAPE.depth:
                return list(self._predictions(images, k, synthetic=True))
            # The reader has found these neighbours already.
            found = Neighbors(distances.to(self.device), indices.to(self.device))
            ranking = rank(SHAPE, references, images.to(self.device), found)
            return list(predictions_of(ranking, k, self.ties))

        return readings_of(reader, reader.read(pages, compiled), vote, self.method.name, compiled)

    def align(
        self, pages: Sequence["Page"], labels: Sequence[Sequence[tuple[str, "Box | None"]]]
    ) -> list[list[list[tuple[int, np.ndarray]] | None]]:
        """For each page's labels, as a text and its box: each digit with its 28×28 image.

        A label that does not fit its ink gets None. Without a box, it is all of the page.
        """
        from digitknn.reading.alignment import align

        return [
            [align(found, text, box) for text, box in own]
            for found, own in zip(self._reader().read(pages), labels, strict=True)
        ]

    def read_prepared(self, images: TensorLike) -> Iterator[Reading]:
        """One reading for each prepared 28×28 image. The answers are those of `predict`."""
        return map(Reading.of_one, self._predictions(as_images(images), self.k, synthetic=False))

    def _predictions(self, images: Tensor, k: int | None, synthetic: bool) -> Iterator[Prediction]:
        k, references = self.k if k is None else k, self._references(synthetic)
        check_k(k, references.size)
        for ranking in self._rankings(images, references, k):
            yield from predictions_of(ranking, k, self.ties)

    def _rankings(self, images: Tensor, references: References, k: int) -> Iterator[Ranking]:
        depth = self.method.search_depth(k, references.size)
        for batch in images.split(self._batch_size(depth)):
            batch = batch.to(self.device)
            found = references.search(self.method.features(batch), depth)
            yield rank(self.method, references, batch, found)

    def _leave_one_out(self) -> Iterator[Ranking]:
        depth = self.method.search_depth(self.k, len(self.train) - 1)
        size = self._batch_size(depth)
        for start in range(0, len(self.train), size):
            rows = slice(start, start + size)
            found = self.train.index.search_self(depth, rows)
            yield rank(self.method, References([self.train]), self.train.images[rows], found)

    def _batch_size(self, depth: int) -> int:
        return max(1, min(IMAGES_PER_BATCH[self.device.type], NEIGHBORS_PER_BATCH // depth))

    def _references(self, synthetic: bool) -> References:
        sets = [self.train, *self._taught_for(self.method)]
        if synthetic and self.uses_mnist:
            sets.append(_shipped("drawn", self.method, self.device))
        return References(sets)

    def _taught_for(self, method: Method) -> list[ReferenceSet]:
        return [each for own, each in self._taught.items() if own == method]

    def _reader(self) -> "Reader":
        from digitknn.reading.evidence import Judge
        from digitknn.reading.model import load_model
        from digitknn.reading.reader import Reader

        is_default = self.uses_mnist and self.method == SHAPE
        mnist = self.train if is_default else _shipped("train", SHAPE, self.device)
        digits = [mnist, *self._taught_for(SHAPE), _shipped("drawn", SHAPE, self.device)]
        others = [_shipped("other", SHAPE, self.device)]
        return Reader(Judge(References(digits), References(others)), load_model())


@functools.cache
def _shipped(origin: Origin, method: Method, device: torch.device) -> ReferenceSet:
    """References for reading pictures. They load at the first one, and recognizers share them."""
    if origin == "train":
        return ReferenceSet(origin, load_split("train"), method, device)
    from digitknn.datasets.synthetic import load_synthetic

    synthetic, others = load_synthetic()
    return ReferenceSet(origin, synthetic if origin == "drawn" else others, method, device)
