"""Any picture -> MNIST-style 28×28 images. Nothing here knows of neighbours."""

from digitknn.preprocessing.decode import Picture
from digitknn.preprocessing.pipeline import Box, Glyph, Page, find_digits, preprocess

__all__ = ["Box", "Glyph", "Page", "Picture", "find_digits", "preprocess"]
