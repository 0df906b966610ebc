"""Ink that is easily lost, or easily taken for a number. Each gives picture and text."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from tests.layouts import HEIGHT, Sheet


def _paled(sheet, write):
    """`write` writes in pencil."""
    dark, sheet.ink = sheet.ink, Image.new("L", sheet.ink.size)
    write()
    pale = np.asarray(sheet.ink) * sheet.rng.uniform(0.28, 0.45)
    sheet.ink = Image.fromarray(np.maximum(dark, pale.astype(np.uint8)))


def _print(sheet, text, x, y, height=1.0):
    font = ImageFont.load_default(round(1.4 * HEIGHT * height))
    ImageDraw.Draw(sheet.ink).text((x, y + HEIGHT * height / 2), text, 255, font, anchor="ls")
    return x + font.getlength(text)


def _leading_point(sheet):
    text = "." + sheet.number(1, 2)
    sheet.write(text, 100, 200)
    return sheet.scan(), text


def _pale_beside_dark(sheet):
    dark, pale = sheet.number(2, 3), sheet.number(2, 3)
    end = sheet.write(dark, 100, 200) + HEIGHT * sheet.rng.uniform(1.3, 2)
    _paled(sheet, lambda: sheet.write(pale, end, 200))
    return sheet.scan(), f"{dark} {pale}"


def _pale_under_title(sheet):
    rows = [sheet.number(2, 3) for _ in range(3)]
    _print(sheet, sheet.rng.choice(["WEEKLY MARKS", "EXAM", "PAYMENT"]), 100, 80, height=0.8)
    _paled(sheet, lambda: [sheet.write(row, 100, 200 + 120 * n) for n, row in enumerate(rows)])
    return sheet.scan(), "\n".join(rows)


def _dotted_line(sheet):
    text, between = sheet.number(1, 4), sheet.rng.uniform
    end, y = sheet.write(text, 250, 200), 200 + HEIGHT * between(0.52, 0.8)
    radius, pitch = between(1.5, 3), between(10, 18)
    for x in np.arange(250 - HEIGHT * between(0.5, 2), end + HEIGHT * between(0.5, 2), pitch):
        ImageDraw.Draw(sheet.ink).circle((x, y), radius, 255)
    return sheet.scan(), text


# These must be read.
EASILY_LOST = {
    "leading point": _leading_point,
    "pale beside dark": _pale_beside_dark,
    "pale under a title": _pale_under_title,
    "dotted line": _dotted_line,
}


def _struck_out(sheet):
    end, between = sheet.write(sheet.number(2, 4), 100, 200), sheet.rng.uniform
    ends = [(100 - between(5, 25), 200 + between(-12, 12)), (end, 200 + between(-12, 12))]
    ImageDraw.Draw(sheet.ink).line(ends, 255, round(sheet.pen * between(0.6, 1)))
    return sheet.scan(), ""


def _with_sign(signs, may_lead):
    def compose(sheet):
        text, sign = sheet.number(1, 3), sheet.rng.choice(list(signs))
        if may_lead and sheet.rng.random() < 0.5:
            sheet.write(text, _print(sheet, sign, 100, 200) + 6, 200)
        else:
            _print(sheet, sign, sheet.write(text, 100, 200), 200)
        return sheet.scan(), text

    return compose


def _raised_cents(sheet):
    whole, cents, zoom = sheet.number(1, 3), sheet.number(2, 2), sheet.rng.uniform(0.5, 0.7)
    end = sheet.write(whole, 100, 200)
    small = Sheet(sheet.digits, sheet.rng)
    small.write(cents, 100, 200)
    ink = small.ink.crop(small.ink.getbbox())
    ink = ink.resize((round(ink.width * zoom), round(ink.height * zoom)), Image.Resampling.LANCZOS)
    sheet.ink.paste(255, (round(end), round(200 - HEIGHT * sheet.rng.uniform(0.5, 0.75))), ink)
    return sheet.scan(), f"{whole}.{cents} {whole} {cents}"


def _time(sheet):
    end = sheet.write(sheet.number(1, 2), 100, 200) + sheet.pen
    for y in (200 - 0.2 * HEIGHT, 200 + 0.27 * HEIGHT):
        ImageDraw.Draw(sheet.ink).circle((end, y), sheet.pen * sheet.rng.uniform(0.55, 0.8), 255)
    sheet.write(sheet.number(2, 2), end + HEIGHT * sheet.rng.uniform(0.2, 0.45), 200)
    return sheet.scan(), ""


def _circled(sheet):
    text = sheet.number(1, 1)
    glyph = sheet.glyph(text)
    sheet.ink.paste(255, (200 - glyph.width // 2, 200 - glyph.height // 2), glyph)
    radius = HEIGHT * sheet.rng.uniform(0.75, 1.05)
    ImageDraw.Draw(sheet.ink).circle((200, 200), radius, None, 255, sheet.pen - 1)
    return sheet.scan(), text


def _turned(turns):
    def compose(sheet):
        rows = [sheet.number(3, 4) for _ in range(4)]
        for n, row in enumerate(rows):
            sheet.write(row, 100, 100 + 120 * n)
        return np.rot90(sheet.scan(), sheet.rng.choice(turns)).copy(), " ".join(rows)

    return compose


# These may be unsure. Their text has the numbers that may be sure.
EASILY_MISTAKEN = {
    "struck out": _struck_out,
    "currency": _with_sign("€$£¥", may_lead=True),
    "per cent": _with_sign("%", may_lead=False),
    "letter": _with_sign("AEKMRWXkmx", may_lead=True),
    "raised cents": _raised_cents,
    "time": _time,
    "circled": _circled,
    "upside down": _turned([2]),
    "sideways": _turned([1, 3]),
}


def compose_hard(kind, digits, rng):
    return (EASILY_LOST | EASILY_MISTAKEN)[kind](Sheet(digits, rng))


def has_sure_wrong_number(reading, text):
    numbers = getattr(reading, "numbers", [])  # no digit may have been found
    return any(not number.unsure and number.text not in text.split() for number in numbers)


def even_sheet(digits, columns, cell=28, margin=0):
    """Digits side by side in a grid without rules, as a plot of MNIST has them."""
    sheet = Image.new("L", (columns * cell, len(digits) // columns * cell))
    for n, image in enumerate(digits.images):
        corner = n % columns * cell + (cell - 28) // 2, n // columns * cell + (cell - 28) // 2
        sheet.paste(255, corner, Image.fromarray(image.numpy()))
    return np.pad(255 - np.asarray(sheet), margin, constant_values=255)


def faded(picture, rng):
    """A picture of one digit: thinned, faded unevenly, and cropped tightly to a few pixels."""
    grey = np.asarray(picture.convert("L"), np.float32)
    grey = np.asarray(
        Image.fromarray(grey).resize(tuple(160 * n // len(grey) for n in picture.size))
    )
    ink = np.abs(grey - np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])))
    ink = (ink / np.quantile(ink[ink > ink.max() / 2], 0.9)).clip(0, 1)
    depth = ndimage.distance_transform_edt(ink > 0.45)
    ink = ink * (depth >= 0.45 * ndimage.maximum_filter(depth, 15))
    ink = ndimage.gaussian_filter(ink * (depth > 0), 1)
    pressure = ndimage.gaussian_filter(rng.standard_normal(ink.shape), 12)
    rows, columns = ndimage.find_objects((ink > 0.3 * ink.max()) * 1)[0]
    ink = (ink * (0.7 + 0.25 * pressure / pressure.std()).clip(0.25, 1))[rows, columns]
    ink = np.pad(ink, round(len(ink) * rng.uniform(0, 0.12)))
    small = Image.fromarray(np.uint8(250 - rng.uniform(110, 220) * ink / ink.max()))
    small.thumbnail((side := rng.integers(26, 44), side), Image.Resampling.BOX)
    return np.asarray(small)
