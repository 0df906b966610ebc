"""The recognizer: it joins preprocessing, features, the search and the vote."""

from digitknn.recognition.recognizer import Recognizer

__all__ = ["Recognizer"]
