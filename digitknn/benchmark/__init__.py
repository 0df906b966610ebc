"""Timing the search beside other libraries. `run.run_benchmark` is the way in.

This file imports nothing: a peer's process must be able to stay free of torch.
"""
