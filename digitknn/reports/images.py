"""Pictures as data URLs, so that a page needs no other file."""

import base64
import io

import numpy as np
from PIL import Image

MAX_CROP_SIZE = 960, 160  # pixels: twice what a report shows, for dense screens


def data_url(pixels: np.ndarray, form: str = "png") -> str:
    """Of uint8 (height, width) or (height, width, channels)."""
    return _encode(_as_image(pixels), form)


def crop_url(pixels: np.ndarray) -> str:
    """Of what `Page.crop` returns. A large crop is shrunk by averaging, so thin strokes stay."""
    image = _as_image(pixels)
    image.thumbnail(MAX_CROP_SIZE, Image.Resampling.LANCZOS)
    return _encode(image, "jpeg")


def _as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _encode(image: Image.Image, form: str) -> str:
    file = io.BytesIO()
    image.save(file, form)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"
