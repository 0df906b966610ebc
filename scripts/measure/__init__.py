"""Measurements for the docs. See __main__.py."""
