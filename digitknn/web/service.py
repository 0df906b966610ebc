"""What the page can ask for, as plain values. One thread at a time may call it."""

import base64
import io
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from digitknn._utils.constants import MethodName
from digitknn._utils.files import remove_partial_files
from digitknn.datasets.mnist import load_split
from digitknn.datasets.taught import Examples
from digitknn.errors import InputError
from digitknn.preprocessing import NoDigitFound
from digitknn.recognition.methods import METHODS, SHAPE
from digitknn.recognition.predictions import Prediction
from digitknn.recognition.recognizer import Recognizer

MAX_K = 100
MAX_DIGITS = 200
RESCAN_SECONDS = 1.0  # how soon a picture that was copied into the folder counts


class Service:
    def __init__(self, folder: Path, device: torch.device) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        self.recognizers = {method: Recognizer(method, device=device) for method in METHODS}
        remove_partial_files(folder)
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

    def read(
        self, picture: bytes, method: MethodName, k: int, normalize: bool, preview: bool
    ) -> dict[str, Any]:
        if time.monotonic() - self._scanned > RESCAN_SECONDS:
            self._refresh()
        try:
            reading = self.recognizers[method].read(picture, normalize=normalize, k=k)
        except NoDigitFound:
            return {"method": method, "text": "", "digits": []}
        if len(reading.digits) > MAX_DIGITS:
            raise InputError(f"the page shows up to {MAX_DIGITS} digits: use `digitknn classify`")
        assert reading.page is not None
        page = reading.page
        digits = [_describe(digit) for digit in reading.digits]
        reply = reading.to_json() | {"digits": digits, "region": page.region}
        if preview:  # a browser cannot show every format itself, HEIC for one
            jpeg = io.BytesIO()
            Image.fromarray(np.broadcast_to(page.picture, (*page.picture.shape[:2], 3))).save(
                jpeg, "JPEG"
            )
            reply["preview"] = base64.b64encode(jpeg.getvalue()).decode()
        return reply

    def teach(self, image: np.ndarray, label: int) -> dict[str, Any]:
        self.examples.add(image, label)
        return self.listing()

    def forget(self, key: str) -> dict[str, Any]:
        self.examples.remove(key)
        return self.listing()

    def listing(self) -> dict[str, Any]:
        self._refresh()
        return {
            "folder": str(self.examples.folder),
            "scale": SHAPE.taught_scale,
            "skipped": self.examples.skipped,
            "examples": [
                {"key": key, "name": path.name, "label": label, "image": _encode(image)}
                for key, path, label, image in self.examples.usable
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


def _describe(digit: Prediction) -> dict[str, Any]:
    described: dict[str, Any] = digit.to_json() | {
        "image": _encode(digit.image),
        "votes": [(digit.digit, digit.share)],
    }
    for neighbor, image in zip(described["neighbors"], digit.neighbor_images, strict=True):
        neighbor["image"] = _encode(image)
    return described


def _encode(image: np.ndarray) -> str:
    return base64.b64encode(image.tobytes()).decode()
