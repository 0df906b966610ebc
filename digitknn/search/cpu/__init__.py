"""The tuned CPU search, in Numba: `int8` for bytes, and `real` for other numbers."""
