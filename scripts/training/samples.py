"""Pictures with known text. In order of name, every second one of a set is held out."""

import csv
from typing import NamedTuple

import numpy as np
from PIL import Image

from digitknn.datasets.folders import readable_files

DIGITS_ONLY = {"cheques", "registers", "strings"}  # their labels leave the marks out
ANY_GAPS = {"plot_of_mnist"}


class Sample(NamedTuple):
    group: str
    picture: object
    text: str
    is_trap: bool = False  # any reading of it must be unsure

    def comparable(self, text):
        """Points and commas count as the same, and gaps only in composed layouts."""
        text = text.replace(",", ".")
        if self.group in DIGITS_ONLY:
            return "".join(filter(str.isdigit, text))
        has_gaps = isinstance(self.picture, np.ndarray) and self.group not in ANY_GAPS
        return text if has_gaps else "".join(text.split())


def distorted(sample, rng):
    """The same writing, seen a little differently."""
    with Image.open(sample.picture) as picture:
        seen = picture.convert("RGB")
    zoom, stretch, slant = rng.uniform(0.85, 1.25), rng.uniform(0.85, 1.15), rng.normal(0, 0.08)
    pad = round(abs(slant) * seen.height / 2)
    seen = Image.fromarray(np.pad(seen, ((0, 0), (2 * pad + 1,) * 2, (0, 0)), "edge"))
    size, shear = (
        (seen.width - 2 * pad - 2, seen.height),
        (1, slant, pad + 1 - slant * seen.height / 2, 0, 1, 0),
    )
    seen = seen.transform(size, Image.Transform.AFFINE, shear, Image.Resampling.BICUBIC)
    seen = seen.resize((round(seen.width * zoom * stretch), round(seen.height * zoom)))
    return sample._replace(picture=seen)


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
