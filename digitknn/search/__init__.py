"""Exact top-k search over vectors. Nothing here knows of digits or labels."""

from digitknn.search.contract import Neighbors, merge
from digitknn.search.index import Index

__all__ = ["Index", "Neighbors", "merge"]
