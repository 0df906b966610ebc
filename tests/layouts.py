"""Numbers as people lay them out, composed from MNIST digits. Each gives picture and text."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

HEIGHT = 60  # of a digit, before the page is scaled


class Sheet:
    def __init__(self, digits, rng, size=(1500, 700)):
        self.digits, self.rng, self.ink = digits, rng, Image.new("L", size)
        self.pen = int(rng.integers(5, 9))

    def number(self, shortest=1, longest=4):
        return "".join(map(str, self.rng.integers(0, 10, self.rng.integers(shortest, longest + 1))))

    def glyph(self, digit):
        image = np.asarray(
            self.digits.images[self.rng.choice(np.flatnonzero(self.digits.labels == int(digit)))]
        )
        side = round(1.4 * HEIGHT * self.rng.uniform(0.92, 1.08))
        large = Image.fromarray(image).resize((side, side), Image.Resampling.BICUBIC)
        return large.crop(large.point(lambda value: value > 60).getbbox())

    def write(self, text, x, y, gaps=(0.1, 0.35)):
        """`y` is the middle of the digits. Returns where the writing ends."""
        for character in text:
            if character.isdigit():
                glyph = self.glyph(character)
                top = y - glyph.height / 2 + self.rng.normal(0, 0.03 * HEIGHT)
                self.ink.paste(255, (round(x), round(top)), glyph)
                x += glyph.width
            else:
                x += self._mark(character, x, y)
            x += HEIGHT * self.rng.uniform(*gaps)
        return x

    def _mark(self, mark, x, y):
        between = self.rng.uniform
        if mark == " ":
            return HEIGHT * between(1, 1.8)
        level, reach = between(-0.08, 0.12), between(0.56, 0.72)
        x0, y0, x1, y1 = HEIGHT * np.array({
            ".": (0, 0.42 + level / 3, 0.02, 0.44 + level / 3),
            ",": (between(0.06, 0.16), between(0.33, 0.45), 0, between(0.68, 0.82)),
            "-": (0, level, between(0.3, 0.65), level + between(-0.04, 0.04)),
            "/": (between(0.35, 0.6), -reach, 0, reach),
        }[mark])  # fmt: skip
        pen = self.pen * (between(1.1, 1.7) if mark == "." else between(0.7, 1.1))
        ends = [(x + x0 + pen / 2, y + y0), (x + x1 + pen / 2, y + y1)]
        ImageDraw.Draw(self.ink).line(ends, 255, round(pen))
        for end in ends:
            ImageDraw.Draw(self.ink).circle(end, pen / 2, 255)
        return max(x0, x1) + pen

    def rules(self, lines, bend=0):
        shade, width = int(self.rng.uniform(150, 255)), int(self.rng.integers(2, 5))
        layer, along = Image.new("L", self.ink.size), np.linspace(0, 1, 30)
        for x0, y0, x1, y1 in lines:
            sag = bend * (x1 - x0) * along * (1 - along)
            points = np.stack([x0 + (x1 - x0) * along, y0 + (y1 - y0) * along + sag], axis=1)
            ImageDraw.Draw(layer).line(points.ravel().tolist(), shade, width)
        self.ink = Image.fromarray(np.maximum(self.ink, layer))

    def scan(self, tilt=3):
        ink = self.ink.crop(self.ink.getbbox())
        ink = ink.rotate(self.rng.uniform(-tilt, tilt), Image.Resampling.BICUBIC, expand=True)
        left, top, right, bottom = map(int, HEIGHT * self.rng.uniform(0.3, 1.5, 4))
        ink = ink.crop((-left, -top, ink.width + right, ink.height + bottom))
        zoom = self.rng.uniform(0.45, 1.1)
        ink = ink.resize(
            (round(ink.width * zoom), round(ink.height * zoom)), Image.Resampling.LANCZOS
        )
        ink = ndimage.gaussian_filter(np.asarray(ink) / 255, self.rng.uniform(0.3, 0.9))
        grey = 235 - ink * self.rng.uniform(150, 220) + self.rng.normal(0, 2.5, ink.shape)
        return grey.clip(0, 255).astype(np.uint8)


def _line(sheet, text, **options):
    sheet.write(text, 100, 200, **options)
    return sheet.scan(), text


def _underlined(sheet):
    text, between = sheet.number(2, 6), sheet.rng.uniform
    end, y = sheet.write(text, 200, 200), 200 + HEIGHT * between(0.48, 0.75)
    sheet.rules(
        [(200 - HEIGHT * between(0.2, 1), y, end + HEIGHT * between(0.3, 1.5), y)],
        between(-0.05, 0.05),
    )
    return sheet.scan(tilt=7), text


def _margin(sheet):
    picture, text = _line(sheet, sheet.number(1, 5))
    widths, side = np.zeros((2, 2), int), sheet.rng.integers(4)
    widths.flat[side] = picture.shape[side // 2] * sheet.rng.uniform(0.04, 0.45)
    return np.pad(picture, widths, constant_values=15), text


def _comb(sheet):
    text, pitch = sheet.number(2, 6), HEIGHT * sheet.rng.uniform(1.35, 2)
    walls = 50 + pitch * np.arange(len(text) + sheet.rng.integers(1, 4))
    top, bottom = 200 - HEIGHT * sheet.rng.uniform(0.7, 1), 200 + HEIGHT * sheet.rng.uniform(0.7, 1)
    for digit, wall in zip(text, walls, strict=False):
        glyph = sheet.glyph(digit)
        x = wall + (pitch - glyph.width) * sheet.rng.uniform(0.3, 0.7)
        sheet.ink.paste(255, (round(x), 200 - glyph.height // 2), glyph)
    levels = [bottom, top] if sheet.rng.random() < 0.8 else [bottom]
    sheet.rules([(x, top, x, bottom) for x in walls] + [(50, y, walls[-1], y) for y in levels])
    return sheet.scan(tilt=7), text


def _grid(sheet):
    cells = [[sheet.number(1, 3) for _ in range(3)] for _ in range(2)]
    xs, ys = (
        50 + 4.6 * HEIGHT * np.arange(4),
        50 + HEIGHT * sheet.rng.uniform(1.5, 2.2) * np.arange(3),
    )
    for row, column in np.ndindex(2, 3):
        sheet.write(cells[row][column], xs[column] + 0.4 * HEIGHT, ys[row : row + 2].mean())
    sheet.rules([(x, 50, x, ys[-1]) for x in xs] + [(50, y, xs[-1], y) for y in ys])
    return sheet.scan(tilt=7), "\n".join(map(" ".join, cells))


KINDS = {
    "plain": lambda s: _line(s, s.number(1, 6)),
    "decimal": lambda s: _line(s, s.number(1, 3) + s.rng.choice(list(".,")) + s.number(1, 2)),
    "minus": lambda s: _line(s, "-" + s.number(1, 3)),
    "dashes": lambda s: _line(s, f"{s.number(2, 3)}-{s.number(2, 3)}"),
    "slashes": lambda s: _line(s, f"{s.number(1, 2)}/{s.number(2, 2)}"),
    "spaced": lambda s: _line(s, " ".join(s.number(1, 2) for _ in range(3))),
    "underlined": _underlined,
    "margin": _margin,
    "comb": _comb,
    "grid": _grid,
    "touching": lambda s: _line(s, s.number(2, 4), gaps=(-0.14, -0.02)),
}


def compose(kind, digits, rng):
    return KINDS[kind](Sheet(digits, rng))
