"""`Recognizer`, warm."""

import io
import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from digitknn import Recognizer
from digitknn.benchmark.meters import timed
from digitknn.datasets import Digits
from digitknn.datasets.numbers import Label, LabelledPage
from digitknn.reading.writing import find_writing
from digitknn.teaching import teach
from scripts.measure.common import TEST, TRAIN, drawing, photo, row, saved, seconds
from tests import sheets
from tests.layouts import compose


def measure():
    peer = KNeighborsClassifier(20).fit(TRAIN.images.flatten(1).float(), TRAIN.labels)
    theirs = seconds(lambda: peer.predict(TEST.images.flatten(1).float()))
    for method in ("pixels", "shape"):
        recognizer = Recognizer(method, device="cpu")
        recognizer.prepare()
        ours = seconds(lambda r=recognizer: r.predict(TEST.images))
        row(f"`predict`, 10,000 images, {method}", ours, "scikit-learn's pixel vote", theirs)
    images = itertools.cycle(TEST.images)
    row("`predict`, one image", seconds(lambda: recognizer.predict(next(images))))
    row("`Recognizer()`, features cached", seconds(lambda: Recognizer(device="cpu")))

    recognizer.read(drawing(0))
    times = [timed(lambda png=png: recognizer.read(png))[0] for png in map(drawing, range(500))]
    row("`read`, a 280×280 drawing, median", np.median(times))
    row("The same, 99th percentile", np.quantile(times, 0.99))
    picture = photo()
    for form in ("JPEG", "PNG"):
        data = saved(picture, form)
        decoding = seconds(lambda data=data: Image.open(io.BytesIO(data)).load())
        ours = seconds(lambda data=data: recognizer.read(data))
        row(f"`read`, a 12 MP {form}", ours, "Pillow decoding it", decoding)
    rng = np.random.default_rng(0)
    for kind in ("decimal", "touching", "grid"):
        pictures = itertools.cycle([compose(kind, TEST, rng)[0] for _ in range(100)])
        row(
            f"`read`, a composed layout: {kind}",
            seconds(lambda p=pictures: recognizer.read(next(p))),
        )
    photos = [sheets.compose(TEST, rng, large=True).grey for _ in range(5)]
    jpegs = [saved(Image.fromarray(grey).convert("RGB"), "JPEG") for grey in photos]
    times = [seconds(lambda jpeg=jpeg: recognizer.read(jpeg)) for jpeg in jpegs]
    row("`read`, a 12 MP JPEG of a table with 200 cells", np.median(times))
    _teaching(recognizer, rng)
    for count, columns in ((100, 10), (1000, 50), (10_000, 100)):
        rows = [np.hstack(list(each.numpy())) for each in TEST.images[:count].split(columns)]
        sheet = saved(Image.fromarray(255 - np.vstack(rows)), "PNG")
        found = len(recognizer.read(sheet).digits)
        took = seconds(lambda sheet=sheet: recognizer.read(sheet))
        row(f"`read`, a sheet of {count:,} digits ({found:,} found)", took)


def _teaching(recognizer, rng):
    numbers = [compose("plain", TEST, rng) for _ in range(150)]
    pages = [LabelledPage(picture, None, [Label(text)]) for picture, text in numbers]

    def read(reader):
        return reader.read_pages([find_writing(picture) for picture, _ in numbers])

    def learn():
        with tempfile.TemporaryDirectory() as folder:
            list(teach(recognizer, pages, Path(folder)))

    taught = Recognizer(device="cpu")
    taught.prepare()
    taught.use_examples(Digits(TRAIN.images[:5000].roll(1, 2), TRAIN.labels[:5000]))
    reading = "reading them", seconds(lambda: read(recognizer))
    row("`teach`, 150 numbers", seconds(learn), *reading)
    row("Reading those, with 5,000 taught examples", seconds(lambda: read(taught)), *reading)
