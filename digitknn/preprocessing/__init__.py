"""A picture -> its ink, and one digit's ink -> a 28×28 image. It knows no neighbours."""

from digitknn.preprocessing.decode import Box, Picture
from digitknn.preprocessing.page import NoDigitFound, Page
from digitknn.preprocessing.single import preprocess

__all__ = ["Box", "NoDigitFound", "Page", "Picture", "preprocess"]
