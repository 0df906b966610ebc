"""The page of `digitknn draw`, and the local server behind it."""
