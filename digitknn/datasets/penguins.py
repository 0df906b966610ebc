"""The Palmer penguins, for the notebooks. penguin_files/NOTICE has their credit and licence."""

from pathlib import Path

import pandas as pd

MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def load_penguins() -> pd.DataFrame:
    """The species and four measurements of the 342 penguins that were measured."""
    table = pd.read_csv(Path(__file__).with_name("penguin_files") / "penguins.csv")
    return table[["species", *MEASUREMENTS]].dropna(ignore_index=True)
