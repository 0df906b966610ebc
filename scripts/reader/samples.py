"""Pictures with known text. In order of name, every second one of a set is held out."""

import csv
from pathlib import Path
from typing import NamedTuple

from digitknn.datasets.folders import readable_files

DIGITS_ONLY = {"cheques", "registers", "strings"}  # their labels leave the marks out


class Sample(NamedTuple):
    group: str
    picture: object
    text: str

    def comparable(self, text):
        """Points and commas count as the same, and gaps only in composed layouts."""
        text = text.replace(",", ".")
        if self.group in DIGITS_ONLY:
            return "".join(filter(str.isdigit, text))
        return "".join(text.split()) if isinstance(self.picture, Path) else text


def load_samples(folder, held_out):
    """From labels.csv with `file` and `text` if there is one, else from SET/LABEL/FILE."""
    labels = folder / "labels.csv"
    rows = list(csv.DictReader(labels.read_text().splitlines())) if labels.exists() else []
    if rows and "text" in rows[0]:
        samples = [
            Sample(row["file"].split("/")[0], folder / row["file"], row["text"]) for row in rows
        ]
    else:
        files = (path for path in readable_files(folder) if path != labels)
        samples = [Sample(path.parts[-3], path, path.parent.name) for path in files]
    groups = dict.fromkeys(sample.group for sample in samples)
    return [s for group in groups for s in [s for s in samples if s.group == group][held_out::2]]
