"""Measures every feature for the docs: python -m scripts.measure [PART ...], from the checkout.

`digitknn bench` times the search alone. These parts time the rest, and print Markdown rows.
"""

import importlib
import sys

import torch

from digitknn.benchmark.run import versions
from digitknn.devices import describe_device, resolve_device

PARTS = ("library", "commands", "page", "estimators")  # the others run only when named

print(describe_device(resolve_device()), f"{torch.get_num_threads()} threads", versions())
for part in sys.argv[1:] or PARTS:
    print(f"\n{part}")
    importlib.import_module(f"scripts.measure.{part}").measure()
