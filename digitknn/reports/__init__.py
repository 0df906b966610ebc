"""Votes and results as HTML, for the page, the reports and the notebooks."""
