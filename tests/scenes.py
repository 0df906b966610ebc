"""Made-up photos and scans of a 28×28 digit. Each scene returns a PIL image."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def ink_of(digit, size=(300, 300), height=200, corner=(50, 50), thin=False):
    """The digit enlarged to `height` on a page of `size`, from 0 to 1."""
    large = Image.fromarray(np.asarray(digit)).resize((height, height), Image.Resampling.BICUBIC)
    page = Image.new("L", size)
    page.paste(large, corner)
    ink = np.asarray(page) / 255
    if thin:
        depth = ndimage.distance_transform_edt(ink > 0.3)
        ridge = ndimage.gaussian_laplace(depth, 1.5) < -0.17
        return ndimage.gaussian_filter(ridge * 1.0, 0.6).clip(0, 0.7) / 0.7
    return ink


def paint(ink, colour=(20, 20, 20), paper=(255, 255, 255), light=1.0, grain=0.0):
    mixed = np.array(paper) + ink[..., None] * (np.array(colour) - paper)
    noise = np.random.default_rng(0).normal(0, grain, (*ink.shape, 1))
    lit = mixed * np.asarray(light)[..., None] + noise
    return Image.fromarray(lit.clip(0, 255).round().astype(np.uint8))


def lines(spacing, strength, squared=False, tilt=0.0):
    y, x = np.mgrid[:300, :300]
    found = (y + tilt * x + 17) % spacing < 2
    return strength * (found | (squared & ((x - tilt * y + 11) % spacing < 2)))


Y, X = np.mgrid[-1:1:300j, -1:1:300j]
CREAM = (225, 220, 200)


def cropped(digit):
    ink = ink_of(digit)
    rows, columns = np.nonzero(ink > 0.3)
    return paint(ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])


def framed(digit, inset=4, strength=255):
    picture = paint(ink_of(digit) * 0.5)
    box = (inset, inset, 299 - inset, 299 - inset)
    ImageDraw.Draw(picture).rectangle(box, outline=(255 - strength,) * 3, width=3)
    return picture


def on_desk(digit):
    sheet = paint(ink_of(digit, height=140, corner=(80, 80), thin=True), paper=CREAM, grain=2)
    sheet = sheet.convert("RGBA").rotate(6, Image.Resampling.BICUBIC, expand=True)
    wood = 70 + 25 * np.sin(np.arange(500) / 3)[:, None, None] * np.ones((1, 460, 3))
    desk = Image.fromarray(wood.astype(np.uint8))
    desk.paste(sheet, (60, 90), sheet)
    return desk


def specks(digit):
    ink = ink_of(digit)
    for y, x in np.random.default_rng(0).integers(0, 297, (25, 2)):
        ink[y : y + 3, x : x + 3] = 1
    return paint(ink)


def dithered(digit):
    return paint(ink_of(digit, (100, 100), 90, (5, 5)) * 0.55).convert("1")


SCENES = {
    "plain": lambda d: paint(ink_of(d)),
    "light on dark": lambda d: paint(ink_of(d), (255, 255, 255), (0, 0, 0)),
    "hairline": lambda d: paint(ink_of(d, thin=True)),
    "marker": lambda d: paint(ndimage.maximum_filter(ink_of(d), 7)),
    "cropped": cropped,
    "yellow on white": lambda d: paint(ink_of(d), (255, 240, 60)),
    "red on green": lambda d: paint(ink_of(d), (230, 60, 60), (60, 146, 60), grain=2),
    "chalk": lambda d: paint(ink_of(d, thin=True), (220, 220, 220), (40, 70, 50), grain=4),
    "faint": lambda d: paint(ink_of(d, thin=True), (236,) * 3, (250,) * 3, grain=1.5),
    "grainy": lambda d: paint(ink_of(d), (120,) * 3, (170,) * 3, grain=14),
    "dithered": dithered,
    "shadow": lambda d: paint(ink_of(d), paper=CREAM, light=0.7 + 0.3 * np.tanh(20 * (X + Y / 3))),
    "pencil in shadow": lambda d: paint(
        ink_of(d, thin=True), (130,) * 3, CREAM, light=0.75 + 0.25 * np.tanh(12 * (X + Y)), grain=2
    ),
    "vignette": lambda d: paint(
        ink_of(d, thin=True), (170,) * 3, CREAM, light=1 - 0.25 * (X * X + Y * Y), grain=2
    ),
    "ruled": lambda d: paint(np.maximum(ink_of(d), lines(60, 1))),
    "ruled and tilted": lambda d: paint(np.maximum(ink_of(d), lines(70, 0.7, tilt=0.06)), grain=2),
    "squared": lambda d: paint(np.maximum(ink_of(d, thin=True), lines(45, 0.5, True)), grain=2),
    "framed": framed,
    "boxed": lambda d: framed(d, inset=40),
    "on a desk": on_desk,
    "desk edge": lambda d: paint(
        ink_of(d, thin=True), (110,) * 3, CREAM, light=np.where(X + Y / 20 > 0.85, 0.2, 1), grain=2
    ),
    "specks": specks,
    "small on a large page": lambda d: paint(ink_of(d, (2400, 1800), 56, (1900, 300))),
}

BLANKS = {
    "white": lambda: paint(0 * X),
    "black": lambda: paint(0 * X, paper=(0, 0, 0)),
    "grain": lambda: paint(0 * X, paper=CREAM, grain=5),
    "uneven light": lambda: paint(0 * X, paper=CREAM, light=1 - 0.2 * (X * X + Y), grain=2),
    "shadow": lambda: paint(
        0 * X, paper=CREAM, light=0.7 + 0.3 * np.tanh(20 * (X + Y / 3)), grain=2
    ),
    "ruled": lambda: paint(lines(60, 0.6), grain=2),
    "squared": lambda: paint(lines(45, 0.5, True, 0.03), grain=2),
    "framed": lambda: framed(np.zeros((28, 28), np.uint8)),
    "specks": lambda: specks(np.zeros((28, 28), np.uint8)),
    "on a desk": lambda: on_desk(np.zeros((28, 28), np.uint8)),
    "transparent": lambda: Image.new("RGBA", (50, 50)),
    "one pixel": lambda: Image.new("L", (1, 1)),
}
