"""Scoring a recognizer."""

from digitknn.evaluation.results import Evaluation, Mistake
from digitknn.evaluation.scoring import errors_by_k, evaluate

__all__ = ["Evaluation", "Mistake", "errors_by_k", "evaluate"]
