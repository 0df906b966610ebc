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
from digitknn.recognition.methods import METHODS
from digitknn.recognizer import Recognizer
from digitknn.reports.images import data_url
from digitknn.reports.votes import vote_html

MAX_K = 100
MAX_DIGITS = 200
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
        self._use_examples()

    def warm_up(self) -> None:
        """Take every path once, so that the first stroke is as quick as the rest."""
        pictures = load_split("t10k").images[:40].numpy().repeat(4, axis=1).repeat(4, axis=2)
        for recognizer in self.recognizers.values():
            recognizer.prepare()
            for picture in pictures:
                recognizer.read(picture)

    def read(self, picture: bytes, settings: Settings) -> dict[str, Any]:
        if time.monotonic() - self._scanned > RESCAN_SECONDS:
            self._refresh()
        reply: dict[str, Any] = {"method": settings.method, "pages": count_pages(picture)}
        try:
            reading = self.recognizers[settings.method].read(
                picture, settings.single, settings.normalize, settings.k, settings.page
            )
            if len(reading.digits) > MAX_DIGITS:
                raise NoDigitFound(
                    f"the page shows up to {MAX_DIGITS} digits: use digitknn classify"
                )
        except NoDigitFound as error:
            message = f"{str(error).capitalize()}."
            reply |= {"text": "", "digits": [], "message": message}
            shown = decode(picture, settings.page).values
        else:
            assert reading.page is not None
            reply |= reading.to_json() | {"region": reading.page.region}
            for described, digit in zip(reply["digits"], reading.digits, strict=True):
                described["image"] = base64.b64encode(digit.image.tobytes()).decode()
                described["html"] = vote_html(digit)
            shown = reading.page.picture
        if settings.preview:  # a browser cannot show every format itself, HEIC for one
            reply["preview"] = data_url(shown, "jpeg")
        return reply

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

    def _refresh(self) -> None:
        if self.examples.refresh():
            self._use_examples()
        self._scanned = time.monotonic()

    def _use_examples(self) -> None:
        digits = self.examples.digits()
        for recognizer in self.recognizers.values():
            recognizer.use_examples(digits)
