"""What the page can ask for, as plain values. One thread at a time may call it."""

import base64
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from digitknn._utils.constants import MethodName
from digitknn._utils.files import remove_partial_files
from digitknn.datasets.mnist import load_split
from digitknn.datasets.taught import Examples
from digitknn.errors import InputError
from digitknn.preprocessing import NoDigitFound
from digitknn.preprocessing.decode import decode
from digitknn.preprocessing.pages import count_pages
from digitknn.reading.readings import Reading
from digitknn.recognition.methods import METHODS
from digitknn.recognizer import Recognizer
from digitknn.reports.images import data_url
from digitknn.reports.votes import vote_html

MAX_K = 100
MAX_DIGITS = 5000  # each is a button and a box, and a browser slows down beyond that
RESCAN_SECONDS = 1.0  # how soon a picture that was copied into the folder counts


class Settings(NamedTuple):
    method: MethodName
    k: int
    normalize: bool
    single: bool
    page: int
    preview: bool


class Service:
    def __init__(self, folder: Path, device: torch.device) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        self.recognizers = {method: Recognizer(method, device=device) for method in METHODS}
        for subfolder in folder.glob("*/"):
            remove_partial_files(subfolder)
        self.examples = Examples(folder.absolute())
        self._scanned = time.monotonic()
        self._latest: dict[tuple[bytes, Settings], Reading] = {}  # one reading at most
        self._use_examples()

    def warm_up(self) -> None:
        """Take every path once, so that the first stroke is as quick as the rest."""
        pictures = load_split("t10k").images[:40].numpy().repeat(4, axis=1).repeat(4, axis=2)
        for recognizer in self.recognizers.values():
            recognizer.prepare()
            for picture in pictures:
                recognizer.read(picture)

    def read(self, picture: bytes, settings: Settings, digit: int) -> dict[str, Any]:
        """With the vote on `digit` only, since a sheet has hundreds. `vote` gives the others."""
        if time.monotonic() - self._scanned > RESCAN_SECONDS:
            self._refresh()
        reply: dict[str, Any] = {"method": settings.method, "pages": count_pages(picture)}
        shown = None
        try:
            reading = self._read(picture, settings)
        except NoDigitFound as error:
            reply |= _nothing_read(error)
            shown = decode(picture, settings.page).values
        except InputError as error:
            if reply["pages"] == 1:
                raise
            reply |= _nothing_read(error)  # the file's other pages can still be chosen
        else:
            assert reading.page is not None
            reply |= _describe(reading, digit) | {"region": reading.page.region}
            shown = reading.page.picture
        # A browser cannot show every format itself, HEIC for one.
        if settings.preview and shown is not None:
            reply["preview"] = data_url(shown, "jpeg")
        return reply

    def vote(self, picture: bytes, settings: Settings, digit: int) -> dict[str, Any]:
        """The picture is read again only if another has been read since, as in a second tab."""
        digits = (self._latest.get((picture, settings)) or self._read(picture, settings)).digits
        if digit >= len(digits):
            raise InputError(f"the picture has no digit {digit + 1}")
        return {"html": vote_html(digits[digit])}

    def teach(self, image: np.ndarray, label: int) -> dict[str, Any]:
        self.examples.add(image, label)
        return self.listing()

    def relabel(self, key: str, label: int) -> dict[str, Any]:
        return {"key": self.examples.relabel(key, label)} | self.listing()

    def remove(self, key: str) -> dict[str, Any]:
        return {"key": self.examples.remove(key)} | self.listing()

    def restore(self, key: str) -> dict[str, Any]:
        return {"key": self.examples.restore(key)} | self.listing()

    def listing(self) -> dict[str, Any]:
        self._refresh()
        removed = self.examples.removed
        return {
            "folder": str(self.examples.folder),
            "skipped": self.examples.skipped,
            "examples": [
                {
                    "key": key,
                    "name": path.name,
                    "label": label,
                    "image": data_url(image),
                    "removed": key in removed,
                }
                for key, path, label, image in (*self.examples.usable, *removed.values())
            ],
        }

    def _read(self, picture: bytes, settings: Settings) -> Reading:
        reading = self.recognizers[settings.method].read(
            picture,
            single=settings.single,
            normalize=settings.normalize,
            k=settings.k,
            page=settings.page,
        )
        if len(reading.digits) > MAX_DIGITS:
            raise NoDigitFound(f"the page shows up to {MAX_DIGITS:,} digits: use digitknn classify")
        self._latest = {(picture, settings): reading}
        return reading

    def _refresh(self) -> None:
        if self.examples.refresh():
            self._use_examples()
        self._scanned = time.monotonic()

    def _use_examples(self) -> None:
        digits = self.examples.digits()
        for recognizer in self.recognizers.values():
            recognizer.use_examples(digits)
        self._latest = {}


def _describe(reading: Reading, picked: int) -> dict[str, Any]:
    digits = reading.digits
    picked = picked if picked < len(digits) else 0
    return {
        "text": reading.text,
        "unsure": reading.unsure,
        "reason": reading.reason,
        "numbers": [number.to_json() for number in reading.numbers],
        "unread": reading.unread,
        "grid": reading.grid,
        "unsure_cells": sorted(reading.unsure_cells),
        "digits": [
            {
                "digit": digit.digit,
                "unsure": digit.unsure,
                "box": digit.box,
                "image": base64.b64encode(digit.image.tobytes()).decode(),
                "html": vote_html(digit) if n == picked else None,
            }
            for n, digit in enumerate(digits)
        ],
    }


def _nothing_read(error: InputError) -> dict[str, Any]:
    message = str(error)
    return {"text": "", "digits": [], "message": f"{message[:1].upper()}{message[1:]}."}
