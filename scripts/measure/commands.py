"""Whole commands, start-up included. Needs Linux, and pandas."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from digitknn.benchmark.meters import timed
from digitknn.datasets.mnist import FOLDER
from scripts.measure.common import TEST, drawing, python_in, row, seconds

WITH_PANDAS = f"""
import gzip, numpy, pandas
from sklearn.neighbors import KNeighborsClassifier
x = numpy.frombuffer(gzip.open("{FOLDER}/train-images-idx3-ubyte.gz").read(), "u1", offset=16)
y = numpy.frombuffer(gzip.open("{FOLDER}/train-labels-idx1-ubyte.gz").read(), "u1", offset=8)
model = KNeighborsClassifier(20).fit(x.reshape(len(y), -1).astype("float32"), y)
labels = pandas.Series(model.predict(pandas.read_csv("rows.csv").to_numpy("float32")), name="Label")
labels.set_axis(labels.index + 1).to_csv("theirs.csv", index_label="ImageId")
"""
PEAK_MEMORY = """
import atexit, digitknn.cli, digitknn.benchmark.meters as meters
atexit.register(lambda: print(meters.process_bytes("self", "VmHWM")))
digitknn.cli.main()
"""


def measure():
    with tempfile.TemporaryDirectory() as name:
        _measure(Path(name))


def _measure(folder):
    python = partial(python_in, folder)

    def command(line, caches="caches"):
        return lambda: python("-m", "digitknn", *line.split(), caches=caches)

    (folder / "one.png").write_bytes(drawing(0))
    torch = "`import torch`", seconds(lambda: python("-c", "import torch"))
    row("`--help`", seconds(command("--help")))
    row("`classify one.png`, first run", timed(command("classify one.png", "cold"))[0], *torch)
    row("`classify one.png`", seconds(command("classify one.png", "cold")), *torch)
    row("`evaluate`, first run", timed(command("evaluate"))[0])
    for line in (
        "evaluate",
        "evaluate --report r.html",
        "evaluate --leave-one-out",
        "tune",
        "tune -k 400",
        "evaluate --metric cosine",
        "evaluate --metric manhattan",
    ):
        row(f"`{line}`", seconds(command(line)))
    command("classify one.png --explain why.png")()
    row("`classify one.png --explain`", seconds(command("classify one.png --explain why.png")))

    images = [TEST.images.roll(shift, 2).flatten(1).numpy() for shift in (0, 1, -1)]
    table = pd.concat(map(pd.DataFrame, images))[:28_000].add_prefix("pixel")
    table.to_csv(folder / "rows.csv", index=False)
    ours = seconds(command("classify rows.csv --format kaggle -o ours.csv"))
    theirs = seconds(lambda: python("-c", WITH_PANDAS))
    row("`classify`, 28,000 rows to a Kaggle submission", ours, "pandas and scikit-learn", theirs)

    for count in (500, 5000):
        (folder / str(count)).mkdir()
        for number in range(count):
            (folder / f"{count}/{number}.png").write_bytes(drawing(number))
        took, peak = timed(
            lambda n=count: python("-c", PEAK_MEMORY, "classify", str(n), "-o", "o.csv")
        )
        row(f"`classify`, a folder of {count:,} drawings (peak {int(peak) / 1e6:.0f} MB)", took)
