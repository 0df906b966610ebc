"""`Recognizer`, warm."""

import io
import itertools

import numpy as np
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from digitknn import Recognizer
from digitknn.benchmark.meters import timed
from scripts.measure.common import TEST, TRAIN, drawing, photo, row, saved, seconds
from tests.scenes import ink_of, paint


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
    lines = [
        np.hstack([ink_of(i, (60, 90), 56, (2, 17)) for i in r])
        for r in TEST.images[:200].split(20)
    ]
    page = saved(paint(np.vstack(lines)), "PNG")
    row("`read`, a page of 200 digits", seconds(lambda: recognizer.read(page)))
