"""Synthetic lines of handwriting: digits that touch, are linked, thinned and blurred."""

from typing import NamedTuple

import cv2
import numpy as np

from scripts.training import characters as draw
from scripts.training.characters import HEIGHT
from scripts.training.forms import DIGITS, LETTERS, MARKS, PRINTED_SIGNS, SIGNS

# Besides digits and marks, a text may hold these. None of them is a digit.
LETTER, SIGN, STRUCK_OUT, CIRCLED, COLON = "?$x@:"
HANDS = "strokes", "straight", "redrawn", "mnist", "print"


class Hand(NamedTuple):
    kind: str
    pen: float
    spacing: float  # between characters, in heights
    font: str
    links: bool  # the pen is not always lifted
    is_pointed: bool  # a steel nib: thick downstrokes, and hairlines
    small: float  # the height of 0, 1 and 2; if it is under 1, then 7 and 9 hang below them


def random_hand(rng, shares, spacing=(-0.03, 0.2)):
    """`shares` are those of HANDS."""
    kind = rng.choice(HANDS, p=shares)
    pen = HEIGHT * (rng.uniform(0.08, 0.14) if kind == "mnist" else rng.uniform(0.04, 0.13))
    gap = rng.uniform(0.12, 0.25) if kind == "print" else rng.uniform(*spacing)
    font, links = rng.choice(draw.FONTS_OF_DIGITS), kind in ("strokes", "redrawn")
    is_old = kind == "strokes" and rng.random() < 0.3
    return Hand(kind, pen, gap, font, links, is_old, rng.uniform(0.5, 0.9) if is_old else 1)


def write(text, hand, mnist, rng):
    """The line's ink, and that of each character: (height, width) and (n, height, width)."""
    layers = _side_by_side([_character(c, hand, mnist, rng) for c in text], text, hand, rng)
    ink = layers.max(axis=0)
    for n in range(1, len(text)):
        chance = 0.5 if text[n] == "0" else 0.05
        if (
            hand.links
            and hand.spacing < 0.2
            and text[n - 1 : n + 1].isdigit()
            and rng.random() < chance
        ):
            ink = np.maximum(ink, _link(layers[n - 1], layers[n], hand.pen))
    return ink, layers


def _character(character, hand, mnist, rng):
    pen, is_print = hand.pen, hand.kind == "print"
    if character in MARKS and is_print:
        return draw.print_character(character, draw.FONTS[0], rng)
    if character in MARKS:
        width = pen * (rng.uniform(0.8, 1.7) if character == "." else rng.uniform(0.75, 1.05))
        strength = rng.uniform(0.6, 1) if hand.links else 1
        return draw.draw_form(rng.choice(MARKS[character]), rng, width, wobble=0.4) * strength
    if character == COLON:
        return draw.draw_form(SIGNS[-1], rng, pen * rng.uniform(1, 1.6), wobble=0.5)
    if character in (LETTER, SIGN):
        if is_print or rng.random() < 0.25:
            signs = PRINTED_SIGNS if character == LETTER else PRINTED_SIGNS[:7]
            return draw.print_character(rng.choice(list(signs)), rng.choice(draw.FONTS), rng)
        scribble = ", ".join(f"{x} {y}" for x, y in rng.uniform(0, 10, (rng.integers(7, 12), 2)))
        forms = [*LETTERS, *LETTERS[:1] * 2, *[scribble] * 4] if character == LETTER else SIGNS[:-1]
        return draw.draw_form(rng.choice(forms), rng, pen, straight=hand.kind == "straight")
    if character == STRUCK_OUT:  # a 1 or a 7 with a bar through it is a 4 or a 7
        return draw.struck_out(_character(rng.choice(list("0235689")), hand, mnist, rng), rng, pen)
    if character == CIRCLED:
        return draw.circled(_character(str(rng.integers(10)), hand, mnist, rng), rng, pen)
    if is_print:
        return draw.print_character(character, hand.font, rng)
    if hand.kind in ("redrawn", "mnist"):
        image = mnist[0][rng.choice(np.flatnonzero(mnist[1] == int(character)))]
        if hand.kind == "mnist":
            return draw.enlarge_mnist(image, rng)
        return draw.redraw_mnist(image, rng, pen)
    size = hand.small if character in "012" or (character in "345" and rng.random() < 0.5) else 1
    size = min(size, rng.uniform(0.55, 1)) if character == "0" and hand.links else size
    form, hairline = rng.choice(DIGITS[int(character)]), pen / 2 if hand.is_pointed else pen
    ink = draw.draw_form(form, rng, hairline, size=size, straight=hand.kind == "straight")
    if hand.is_pointed:
        ink = cv2.dilate(ink, np.ones((1, round(0.6 * pen) + 1), np.uint8))
    hangs = size == 1 and character in "3579"
    return np.roll(ink, round(0.8 * HEIGHT * (1 - hand.small) * hangs), axis=0)


def _side_by_side(glyphs, text, hand, rng):
    """Each glyph is pushed left until it is a random gap from the ink before it, or into it."""
    width = sum(glyph.shape[1] + HEIGHT for glyph in glyphs) + HEIGHT
    layers, is_print = np.zeros((len(glyphs), 2 * HEIGHT, width), np.float32), hand.kind == "print"
    edge, end = np.full(2 * HEIGHT, -np.inf), HEIGHT // 2
    for n, (layer, glyph) in enumerate(zip(layers, glyphs, strict=True)):
        glyph = np.roll(glyph, 0 if is_print else round(rng.normal(0, 0.04 * HEIGHT)), axis=0)
        columns = np.where(glyph > 0.5 * glyph.max(), np.arange(glyph.shape[1]), np.nan)
        lefts, rights = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
        overhang = 0.2 * HEIGHT if hand.spacing < 0.2 and not is_print else 0
        touching = np.nanmax([*(edge - lefts), end - overhang - np.nanmin(lefts)])
        gap = hand.spacing if is_print else max(-0.1, rng.normal(hand.spacing, 0.08))
        if {*text[n - 1 : n + 1]} & {*MARKS, COLON}:  # a mark that merges cannot be known
            gap = max(gap, hand.spacing)
        if hand.links and hand.spacing < 0.2 and text[n - 1 : n + 1] == "00" and rng.random() < 0.5:
            gap = rng.uniform(-0.2, 0)  # their loops cross
        x = max(0, round(touching + HEIGHT * gap))
        layer[:, x : x + glyph.shape[1]] = glyph
        edge = np.fmax(edge, rights + x)
        end = edge.max()
    return layers[:, :, : int(end) + HEIGHT // 2]


def _link(left, right, pen):
    """The pen is not lifted between the top of one digit and the top of the next."""
    ends = []
    for layer, side in ((left, 1), (right, -0.3)):
        rows, columns = np.nonzero(layer > 0.5 * layer.max())
        best = (side * columns - 2 * rows).argmax()
        ends.append((int(columns[best]), int(rows[best] + 1)))
    return cv2.line(np.zeros_like(left), *ends, 1, max(1, round(0.7 * pen)))


def random_view(rng, slant=0.2, heights=((11, 20), (22, 44))):
    """A function that slants and scales ink alike, whenever it is called."""
    zoom = rng.uniform(*heights[rng.integers(len(heights))]) / HEIGHT
    slant, pad = rng.normal(0.75 * slant, slant), HEIGHT // 2

    def view(ink):
        shear = np.array([[1, -slant, pad + slant * len(ink) / 2], [0, 1, 0]])
        slanted = cv2.warpAffine(ink, shear, (ink.shape[1] + 2 * pad, len(ink)))
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        return cv2.resize(slanted, None, fx=zoom, fy=zoom, interpolation=how)

    return view


def photograph(ink, rng, fading=0.2):
    """Blurred and grainy, by a pen that is pressed unevenly. Returns uint8, dark on light."""
    seen = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.3, 0.85))
    pressure = cv2.GaussianBlur(rng.standard_normal(seen.shape, np.float32), (0, 0), 4)
    seen = seen * (1 + rng.uniform(0, fading) * pressure / pressure.std()).clip(0.25, 1.3)
    grey = 230 - rng.uniform(110, 215) * seen / seen.max()
    return (grey + rng.normal(0, rng.uniform(0.5, 4), seen.shape)).clip(0, 255).astype(np.uint8)
