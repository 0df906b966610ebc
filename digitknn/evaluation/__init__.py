"""Scoring a recognizer, and the report of its answers."""

from digitknn.evaluation.scoring import Evaluation, Mistake, errors_by_k, evaluate

__all__ = ["Evaluation", "Mistake", "errors_by_k", "evaluate"]
