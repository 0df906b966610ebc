"""Photos of ruled tables, composed from MNIST digits. Each comes with its grid of texts."""

from pathlib import Path
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONTS = Path(matplotlib.get_data_path()) / "fonts/ttf"
FACES = ["DejaVuSans", "DejaVuSerif", "DejaVuSans-Bold", "STIXGeneral", "DejaVuSansMono"]
WORDS = ["Name", "Total", "Marks", "Week", "Score", "Date", "Round", "Team", "Sum", "Result"]
# How often a sheet has each trait, unless the caller says.
CHANCES = {
    "heading": 0.4,  # words in the first row
    "numbered": 0.3,  # printed digits in the first column
    "merged": 0.3,
    "crossing": 0.3,  # some numbers cross a rule
    "frameless": 0.15,
    "double": 0.15,
    "thick": 0.3,  # the frame and every third rule
    "pale": 0.25,
    "broken": 0.2,
    "freehand": 0.15,  # each rule has a slope of its own, and overshoots
    "shaded": 0.15,  # the first row
    "ruled_paper": 0.0,
    "squared_paper": 0.0,
    "print_around": 0.6,
    "desk": 0.4,
    "askew": 0.7,
    "bent": 0.35,
    "shadow": 0.5,
}

LOOKALIKES = ["comb", "column", "box", "unruled", "ruled paper", "squared paper", "across squares"]


class Sheet(NamedTuple):
    grey: np.ndarray
    grid: list  # of rows of texts; "" is an empty cell or a merged cell's rest, and "?" is words
    owners: np.ndarray
    corners: np.ndarray  # (rows + 1, columns + 1, 2) in `grey`, as if ruled straight
    writing: np.ndarray  # uint8, in line with `grey`: the cells' ink alone
    traits: frozenset


def compose(digits, rng, shape=None, large=False, plain=False, **traits):
    """`large` makes 12 MP with 200 cells. `plain` turns off the traits that are not given."""
    has = {name: rng.random() < chance and not plain for name, chance in CHANCES.items()} | traits
    if shape is None:
        shape = (20, 10) if large else (int(26 ** rng.uniform(0.22, 1)), int(rng.integers(2, 9)))
    page = Page(digits, rng, shape, has, row=130 if large else rng.uniform(42, 95 - 1.6 * shape[0]))
    grid = page.fill()
    page.rule()
    if has["ruled_paper"] or has["squared_paper"]:
        page.line_the_paper(page.row * rng.uniform(0.4, 0.7), has["squared_paper"])
    if has["print_around"]:
        page.print_around()
    grey, corners, writing = photograph(page, (4000, 3000) if large else None)
    return Sheet(grey, grid, page.owners, corners, writing, frozenset(filter(has.get, has)))


def lookalike(kind, digits, rng):
    """A photo that holds no table, of one of the `LOOKALIKES`."""
    has = {name: rng.random() < chance for name, chance in CHANCES.items()} | {"frameless": False}
    rows, columns = rng.integers(2, 9, 2)
    shape = {"comb": (1, columns), "column": (rows, 1), "box": (1, 1)}.get(kind, (rows, columns))
    page = Page(digits, rng, shape, has, row=rng.uniform(45, 90))
    if kind == "across squares":
        (width, height), pitch = page.writing.size, page.row * rng.uniform(0.3, 0.7)
        ink = page.write(page.number(3), pitch * rng.uniform(2, 5), 0.7 * width)
        page.writing.paste(230, ((width - ink.width) // 2, (height - ink.height) // 2), ink)
        page.line_the_paper(pitch, squared=True)
    else:
        page.fill()
    if kind in ("ruled paper", "squared paper"):
        page.line_the_paper(page.row * rng.choice([0.5, 1]), kind == "squared paper")
    if kind in ("comb", "column", "box"):
        page.rule()
    if has["print_around"]:
        page.print_around()
    return photograph(page, None)[0]


class Page:
    def __init__(self, digits, rng, shape, has, row):
        self.digits, self.rng, self.has, self.row = digits, rng, has, row
        rows, columns = shape
        self.longest = rng.integers(1, 5, columns)  # digits, in each column
        widths = row * (0.55 + 0.62 * self.longest) * rng.uniform(1, 1.25, columns)
        heights = np.full(rows, row)
        heights[0] *= rng.choice([1, 1, 1.3])
        left, top, right, bottom = row * rng.uniform(1.6, 3, 4)
        self.xs, self.ys = left + np.r_[0, widths.cumsum()], top + np.r_[0, heights.cumsum()]
        size = round(self.xs[-1] + right), round(self.ys[-1] + bottom)
        self.writing, self.printed = Image.new("L", size), Image.new("L", size)
        self.face = FONTS / f"{rng.choice(FACES)}.ttf"
        self.owners = np.arange(rows * columns).reshape(shape)
        if has["merged"] and min(shape) > 2:
            first = rng.integers(1, columns - 1)
            self.owners[0, first : first + rng.integers(2, 4)] = first
            if rows > 4:
                first = rng.integers(1, rows - 1)
                self.owners[first : first + 2, 0] = first * columns

    def fill(self):
        rng, grid = self.rng, np.full(self.owners.shape, "", object)
        empty, pen, height = rng.uniform(0, 0.45), rng.uniform(150, 255), rng.uniform(0.45, 0.68)
        for owner in np.unique(self.owners):
            rows, columns = np.nonzero(self.owners == owner)
            place = rows[0], columns[0]
            left, right = self.xs[[columns[0], columns[-1] + 1]]
            x, y = (left + right) / 2, self.ys[[rows[0], rows[-1] + 1]].mean()
            if self.has["heading"] and place[0] == 0:
                word = rng.choice(WORDS)
                self.type(self.writing, word, x, y, min(0.45 * self.row, (right - left) / 4.5))
                grid[place] = "?"
            elif self.has["numbered"] and place[1] == 0:
                grid[place] = str(place[0] + 1)
                self.type(self.writing, grid[place], x, y, 0.55 * self.row)
            elif rng.random() > empty:
                grid[place] = self.number(self.longest[place[1]])
                ink = self.write(grid[place], height * self.row, right - left - 0.25 * self.row)
                x += rng.uniform(-0.5, 0.5) * (right - left - 0.2 * self.row - ink.width)
                y += rng.normal(0, 0.04) * self.row
                if self.has["crossing"] and rng.random() < 0.2:
                    y += rng.choice([-1, 1]) * (self.row / 2 - rng.uniform(0.25, 0.5) * ink.height)
                self.writing.paste(
                    round(pen), (round(x - ink.width / 2), round(y - ink.height / 2)), ink
                )
        return grid.tolist()

    def number(self, longest):
        text = "".join(map(str, self.rng.integers(0, 10, self.rng.integers(1, longest + 1))))
        return f"{text[:-1]}.{text[-1]}" if len(text) > 1 and self.rng.random() < 0.15 else text

    def write(self, text, height, room):
        """The text as a mask, shrunk if it is wider than `room`."""
        ink, x = Image.new("L", (round(8 * height), round(2 * height))), 0.2 * height
        for character in text:
            if character == ".":
                ImageDraw.Draw(ink).circle((x + 0.08 * height, 1.42 * height), 0.075 * height, 255)
                x += 0.16 * height
            else:
                index = self.rng.choice(np.flatnonzero(self.digits.labels == int(character)))
                side = round(1.4 * height * self.rng.uniform(0.92, 1.08))
                glyph = Image.fromarray(np.asarray(self.digits.images[index]))
                glyph = glyph.resize((side, side), Image.Resampling.BICUBIC)
                glyph = glyph.crop(glyph.point(lambda value: value > 60).getbbox())
                ink.paste(255, (round(x), round(height - glyph.height / 2)), glyph)
                x += glyph.width
            x += height * self.rng.uniform(0.08, 0.25)
        ink = ink.crop(ink.getbbox())
        ink.thumbnail((round(room), ink.height), Image.Resampling.LANCZOS)
        return ink

    def type(self, layer, text, x, y, size, anchor="mm"):
        ImageDraw.Draw(layer).text((x, y), text, 240, ImageFont.truetype(self.face, size), anchor)

    def rule(self):
        rng, has, layer = self.rng, self.has, np.zeros(self.printed.size[::-1], np.uint8)
        shade = rng.uniform(55, 100) if has["pale"] else rng.uniform(150, 255)
        thin = max(1, round(self.row * rng.uniform(0.012, 0.05)))
        # A 2×2 table without a frame is a plus sign.
        frameless = has["frameless"] and self.owners.size > 4
        if has["shaded"]:
            layer[round(self.ys[0]) : round(self.ys[1]), round(self.xs[0]) : round(self.xs[-1])] = (
                35
            )
        places = np.pad(self.owners, 1, constant_values=-1)
        for levels, along, owners, order in (
            (self.ys, self.xs, places, 1),
            (self.xs, self.ys, places.T, -1),
        ):
            for index, level in enumerate(levels):
                outer = index in (0, len(levels) - 1)
                if outer and frameless:
                    continue
                heavy = has["thick"] and (outer or index % 3 == 0)
                width = thin + round(0.05 * self.row) * heavy
                doubled = has["double"] and not heavy and (outer or index == 1)
                stops, drift = along.copy(), np.zeros(len(along))
                if has["freehand"]:
                    stops[[0, -1]] += self.row * rng.uniform(0, 0.25, 2) * (-1, 1)
                    drift = np.linspace(-1, 1, len(along)) * self.row * rng.uniform(-0.08, 0.08)
                for wall in np.flatnonzero(owners[index, 1:-1] != owners[index + 1, 1:-1]):
                    spans = [(0, 1)]
                    if has["broken"] and rng.random() < 0.15:
                        start = rng.uniform(0, 0.75)
                        spans = [(0, start), (start + rng.uniform(0.05, 0.25), 1)]
                    for aside in np.array([-1, 1]) * (thin + 0.5) if doubled else [0]:
                        for span in spans:
                            ends = [
                                np.interp(wall + np.array(span), range(len(along)), v)
                                for v in (stops, level + aside + drift)
                            ]
                            start, stop = (
                                (16 * np.array(ends[::order]).T).round().astype(int).tolist()
                            )
                            cv2.line(layer, start, stop, shade, width, cv2.LINE_AA, shift=4)
        self.printed = Image.fromarray(layer)

    def line_the_paper(self, pitch, squared):
        """Pale lines from edge to edge. Ruled paper has one upright line, its margin."""
        layer, shade = np.array(self.printed), self.rng.uniform(35, 70)
        y, x = np.ogrid[: layer.shape[0], : layer.shape[1]]
        upright = x % pitch < 2 if squared else abs(x - round(self.row)) < 1
        self.printed = Image.fromarray(
            np.maximum(layer, np.uint8(shade) * (upright | (y % pitch < 2)))
        )

    def print_around(self):
        rng, row, left = self.rng, self.row, self.xs[0]
        self.type(
            self.printed, f"{rng.choice(WORDS)} 2024", left, self.ys[0] - row, 0.7 * row, "lm"
        )
        y = self.ys[0] - 0.5 * row
        ImageDraw.Draw(self.printed).line((left, y, self.xs[-1], y), 220, int(rng.integers(1, 6)))
        for line in range(3):
            y = self.ys[-1] + row * (0.6 + 0.4 * line)
            self.type(self.printed, " ".join(rng.choice(WORDS, 12)), left, y, 0.3 * row, "lm")


def photograph(page, size):
    """The photo, the table's corners in it, and the writing alone."""
    rng, has, (width, height) = page.rng, page.has, page.printed.size
    outline = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
    seen = outline + has["askew"] * rng.uniform(-0.07, 0.07, (4, 2)) * min(width, height)
    turn = np.radians(rng.uniform(-20, 20) if has["askew"] else rng.uniform(-1, 1))
    seen = seen @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    border = page.row * (1 if has["desk"] else -0.5)
    seen -= seen.min(axis=0) - border
    extent = seen.max(axis=0) + border
    if size is None:
        zoom = min(rng.uniform(0.75, 1.2), np.sqrt(3e6 / extent.prod()))
        size = tuple((zoom * extent).astype(int).tolist())
    else:
        zoom = (size / extent).min()
    camera = cv2.getPerspectiveTransform(
        outline, np.float32(zoom * (seen - extent / 2) + np.array(size) / 2)
    )

    depth, phase = has["bent"] * rng.uniform(0.005, 0.02) * width, rng.uniform(0, 2 * np.pi)

    def sag(x, y):
        return depth * np.sin(4 * x / width + phase) * (0.3 + 0.7 * y / height)

    def shoot(layer, outside):
        if has["bent"]:
            y, x = np.indices((height, width), np.float32)
            layer = cv2.remap(layer, x, np.float32(y + sag(x[:1], y[:, :1])), cv2.INTER_LINEAR)
        return cv2.warpPerspective(layer, camera, size, borderValue=outside)

    x, y = np.meshgrid(page.xs, page.ys)
    bent = np.stack([x, y - sag(x, y - sag(x, y))], axis=2)
    corners = cv2.perspectiveTransform(bent, camera)

    ink = np.maximum(page.writing, page.printed)
    grey = 1 - shoot(ink, 0) * np.float32(0.88 / 255)
    y, x = np.ogrid[: size[1], : size[0]]
    x, y = np.float32(x / size[0] - 0.5), np.float32(y / size[1] - 0.5)
    if has["desk"]:
        on_paper = cv2.warpPerspective(np.ones(ink.shape, np.float32), camera, size)
        wood = rng.uniform(0.25, 0.55) + 0.05 * np.sin(rng.uniform(100, 400) * (y + 0.1 * x))
        grey = on_paper * grey + (1 - on_paper) * wood
    grey *= rng.uniform(190, 240) * (1 + rng.uniform(-0.15, 0.15) * x)
    if has["shadow"]:
        edge = rng.normal() * x + rng.normal() * y + rng.uniform(-0.2, 0.2)
        grey *= 1 - rng.uniform(0.1, 0.25) * (1 + np.tanh(edge * rng.uniform(4, 60)))
    grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.1))
    grey += rng.uniform(1, 4) * rng.standard_normal(grey.shape, np.float32)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))]
    jpeg = cv2.imencode(".jpg", grey.clip(0, 255).astype(np.uint8), quality)[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), corners, shoot(np.asarray(page.writing), 0)


def right_cells(reading, sheet):
    """For each cell, whether it was read right. Words are right if they are no sure number."""
    truth = np.array(sheet.grid)
    if reading is None or reading.grid is None or np.shape(reading.grid) != truth.shape:
        return np.zeros(truth.size, bool)
    texts = np.char.replace(reading.grid, ",", ".")
    is_no_number = texts == ""
    for row, column in reading.unsure_cells:
        is_no_number[row - 1, column - 1] = True
    return np.where(truth == "?", is_no_number, texts == truth).ravel()
