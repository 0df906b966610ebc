"""Telling the person what they would otherwise not notice."""

import functools
import logging

SLOWER = "Searching more slowly"


@functools.cache
def say_once(message: str) -> None:
    """On stderr, unless the program has set up logging to send it elsewhere."""
    logging.getLogger("digitknn").warning(message)
