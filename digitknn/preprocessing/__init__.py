"""Any picture -> MNIST-style 28×28 images. Nothing here knows of neighbours."""

from digitknn.preprocessing.decode import Box, Picture
from digitknn.preprocessing.pipeline import Glyph, NoDigitFound, Page, find_digits, preprocess

__all__ = ["Box", "Glyph", "NoDigitFound", "Page", "Picture", "find_digits", "preprocess"]
