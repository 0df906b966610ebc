"""Any picture -> lines of writing -> candidates as 28×28 images. It knows no neighbours."""

from digitknn.preprocessing.decode import Box, Picture
from digitknn.preprocessing.pipeline import NoDigitFound, Page, find_writing, preprocess

__all__ = ["Box", "NoDigitFound", "Page", "Picture", "find_writing", "preprocess"]
