"""Plots for learning k-NN. Each draws on `ax`, or on new axes, and returns the axes."""

from digitknn.plots.charts import (
    confusion_matrix,
    digit_grid,
    error_against_k,
    error_against_size,
    timings,
)
from digitknn.plots.look import COLOURS, style
from digitknn.plots.plane import decision_regions, query_neighbors

__all__ = [
    "COLOURS",
    "confusion_matrix",
    "decision_regions",
    "digit_grid",
    "error_against_k",
    "error_against_size",
    "query_neighbors",
    "style",
    "timings",
]
