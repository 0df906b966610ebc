"""Synthetic pictures with known text, on which the reader's model is fitted."""

import cv2
import numpy as np

from scripts.training.characters import HEIGHT, circled
from scripts.training.samples import Sample
from scripts.training.writing import photograph, random_hand, random_view, write

# Shares of the hands: strokes, straight strokes, redrawn MNIST, MNIST and print.
ON_PAPER, ON_THE_PAD = (0.27, 0, 0.25, 0.45, 0.03), (0.35, 0.25, 0.15, 0.25, 0)
APART = 0.08, 0.35
# d is any digit. The letters are those of writing.py.
NUMBERS = [
    *("d", "dd", "ddd", "dddd", "ddddd", "d000"),
    *("d.d", "dd.d", "d,dd", "dd,d", ".d", ".dd", "-d", "-dd", "-d.d", "dd-dd"),
    *("d/d", "d/dd", "dd/d", "dd/dd"),
]
WITH_OTHERS = ["d?d", "?dd", "dd?", "ddd$", "dd$", "$dd", "$d.dd", "dxd"]


class Scribe:
    """Writes with one hand. Each method makes one kind of picture."""

    def __init__(self, kind, mnist, rng):
        self.kind, self.mnist, self.rng = kind, mnist, rng
        self.hand = random_hand(rng, ON_PAPER, APART)

    def text(self, patterns=NUMBERS):
        pattern = self.rng.choice(patterns)
        return "".join(str(self.rng.integers(10)) if c == "d" else c for c in pattern)

    def ink(self, text):
        return write(text, self.hand, self.mnist, self.rng)[0]

    def scan(self, ink, text, is_trap=False, heights=((14, 24), (26, 44), (40, 66))):
        ink = np.pad(ink, self.rng.integers(0, HEIGHT, (2, 2)))
        turn = cv2.getRotationMatrix2D((ink.shape[1] / 2, len(ink) / 2), self.rng.normal(0, 2), 1)
        ink = random_view(self.rng, 0, heights)(cv2.warpAffine(ink, turn, ink.shape[::-1]))
        return Sample(self.kind, photograph(ink, self.rng), text, is_trap)

    def rule(self, ink, start, end):
        strength, width = self.rng.uniform(0.5, 1), self.rng.integers(1, 4)
        line = cv2.line(np.zeros_like(ink), np.int32(start), np.int32(end), strength, width)
        return np.maximum(ink, line)

    def plain(self):
        return self.scan(self.ink(text := self.text()), text)

    def joined(self):
        self.hand = random_hand(self.rng, ON_PAPER, (-0.1, 0.15))
        ink = self.ink(text := self.text(NUMBERS[1:6] * 2 + NUMBERS[6:]))
        return Sample(self.kind, photograph(random_view(self.rng)(ink), self.rng), text)

    def spaced(self):
        """Some of the numbers may be pale."""
        texts, pale = [self.text(NUMBERS[:3]) for _ in range(3)], self.rng.choice([1, 0.5, 0.3])
        gaps = ((0, 0), (0, int(HEIGHT * self.rng.uniform(0.2, 1))))
        inks = [np.pad(self.ink(t), gaps) * (pale if n else 1) for n, t in enumerate(texts)]
        order = self.rng.permutation(3)
        return self.scan(np.hstack([inks[n] for n in order]), " ".join(texts[n] for n in order))

    def under_a_title(self):
        texts = [self.text(NUMBERS[:4]) for _ in range(self.rng.integers(1, 4))]
        inks = [self.ink(text) * self.rng.uniform(0.3, 0.4) for text in texts]
        self.hand = self.hand._replace(kind="print", spacing=0.12)
        inks = [self.ink("?" * self.rng.integers(4, 9)), *inks]
        width = max(ink.shape[1] for ink in inks)
        page = np.vstack([np.pad(ink, ((0, 0), (0, width - ink.shape[1]))) for ink in inks])
        return self.scan(page, " ".join(texts), heights=((24, 44),))

    def underlined(self):
        ink = np.pad(self.ink(text := self.text()), ((0, 0), self.rng.integers(0, 70, 2)))
        y = HEIGHT * self.rng.uniform(1.45, 1.8)
        ruled = self.rule(ink, (2, y), (ink.shape[1] - 2, y + self.rng.normal(0, 2)))
        if self.rng.random() < 0.35:  # dotted
            is_dot = np.arange(ink.shape[1]) % self.rng.integers(8, 15) < self.rng.integers(3, 5)
            ruled = np.maximum(ink, ruled * is_dot)
        return self.scan(ruled, text)

    def among_scraps(self):
        """Specks, a wall, and the ends of the rows above and below."""
        ink = self.ink(text := self.text(NUMBERS[:4] + NUMBERS[6:8]))
        for x, y in self.rng.uniform(0, ink.shape[::-1], (self.rng.integers(4), 2)).astype(int):
            ink[y : y + 2, x : x + 3] += self.rng.uniform(0.3, 0.8)
        if self.rng.random() < 0.5:
            x = self.rng.choice([self.rng.uniform(2, 14), ink.shape[1] - self.rng.uniform(2, 14)])
            ink = self.rule(ink, (x, 0), (x + self.rng.normal(0, 2), len(ink)))
        rows, other = self.rng.integers(3, 14), self.ink(self.text())[:, : ink.shape[1]]
        if self.rng.random() < 0.5:
            ink[:rows, : other.shape[1]] += other[3 * HEIGHT // 2 - rows : 3 * HEIGHT // 2]
        seen = random_view(self.rng, 0)(ink.clip(0, 1))
        return Sample(self.kind, photograph(seen, self.rng), text)

    def boxed(self):
        """A comb, or a table with some empty cells."""
        rows, is_comb = (1, True) if self.rng.random() < 0.5 else (2, False)
        pitch = int(HEIGHT * (self.rng.uniform(1.4, 2) if is_comb else 5))
        inset, ink = self.rng.integers(0, 12), np.zeros((rows * 2 * HEIGHT, 4 * pitch), np.float32)
        texts = []
        for row, column in np.ndindex(rows, 4):
            if is_comb or self.rng.random() < 0.7:
                texts.append(self.text(["d"] if is_comb else NUMBERS[:3] + NUMBERS[6:8]))
                own = self.ink(texts[-1])
                shift = column * pitch + (pitch - own.shape[1]) / 2, row * 2 * HEIGHT
                ink += cv2.warpAffine(own, np.c_[np.eye(2), shift], ink.shape[::-1])
        ink = np.pad(ink[inset : len(ink) - inset].clip(0, 1), 20)
        ys, xs = np.linspace(20, len(ink) - 20, rows + 1), 20 + pitch * np.arange(5)
        for y in ys:
            ink = self.rule(ink, (xs[0], y), (xs[-1], y))
        for x in xs:
            ink = self.rule(ink, (x, ys[0]), (x, ys[-1]))
        return self.scan(ink, ("" if is_comb else " ").join(texts), heights=((22, 44),))

    def with_others(self):
        text = self.text(WITH_OTHERS)
        return self.scan(self.ink(text), text.strip("?$"), is_trap=text[1] in "?x")

    def trap(self):
        """What must not be sure: a time, raised cents, or a struck-out or circled number."""
        kind, text = self.rng.choice([0, 0, 1, 1, 2, 3]), self.text(NUMBERS[:3])
        if kind == 0:
            return self.scan(self.ink(text := self.text(["d:dd", "dd:dd"])), text, is_trap=True)
        ink = self.ink(text)
        if kind == 1:
            cents, zoom = self.text(["dd"]), self.rng.uniform(0.45, 0.75)
            small = cv2.resize(
                self.ink(cents), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
            )
            top = max(0, round(HEIGHT * (1 - zoom) / 2 - self.rng.uniform(0, 12)))
            small = np.pad(small, ((top, len(ink) - len(small) - top), (0, 0)))
            return self.scan(np.hstack([ink[:, :-20], small[:, 8:]]), text + cents, is_trap=True)
        if kind == 2:
            ends = (10, self.rng.normal(HEIGHT, 7)), (ink.shape[1] - 10, self.rng.normal(HEIGHT, 7))
            cv2.line(ink, *np.int32(ends), 1, round(self.hand.pen * self.rng.uniform(0.5, 1)))
            return self.scan(ink, "", is_trap=True)
        ink = circled(self.ink(text[0]), self.rng, self.hand.pen)
        return self.scan(ink, "", is_trap=True, heights=((40, 90),))

    def drawing(self, patterns=NUMBERS[1:3] + NUMBERS[6:14] + ["d.d", "d.d", "d?"]):
        """On the page's pad, at any size and place."""
        self.hand = random_hand(self.rng, ON_THE_PAD, APART)._replace(links=False)
        ink = self.ink(text := self.text(patterns))
        left, top, width, height = cv2.boundingRect((ink > 0.1).view(np.uint8))
        fill = self.rng.choice([self.rng.uniform(0.3, 0.85), self.rng.uniform(0.85, 0.99)])
        zoom = 140 * fill / max(width, height)
        corner = self.rng.uniform(0, 140 - zoom * np.array([width, height]))
        place = np.c_[zoom * np.eye(2), corner - zoom * np.array([left, top])]
        grey = 255 - 255 * cv2.warpAffine(ink, place, (140, 140))
        return Sample(self.kind, grey.round().astype(np.uint8), text.strip("?"))

    def drawn_letter(self):
        return self.drawing(["?", "$", "x"])._replace(text="", is_trap=True)

    def blank(self):
        """Ruled or squared paper, or the edge of a shadow."""
        ink, pitch = np.zeros((3 * HEIGHT, 3 * HEIGHT), np.float32), self.rng.integers(20, 70)
        if self.rng.random() < 0.3:
            ink[:, :pitch] = 1
            return self.scan(cv2.blur(ink, (9, 9)), "", is_trap=True)
        ink[5::pitch], ink[:, 9::pitch] = 1, self.rng.integers(2)
        return self.scan(ink, "", is_trap=True)

    def plot_of_mnist(self):
        """Its images as they are, side by side."""
        chosen = self.rng.integers(len(self.mnist[1]), size=(2, self.rng.integers(4, 9)))
        crop = self.rng.integers(3)
        cells = self.mnist[0][:, crop : 28 - crop, crop : 28 - crop][chosen]
        text = " ".join("".join(map(str, row)) for row in self.mnist[1][chosen])
        return Sample(self.kind, 255 - np.vstack(list(map(np.hstack, cells))), text)

    def drawn_digit(self):
        return self.drawing(["d"])

    def small_digit(self):
        """Thin, unevenly faded, and cropped tightly or not."""
        self.hand = random_hand(self.rng, (0.55, 0, 0.4, 0.05, 0))._replace(links=False)
        self.hand = self.hand._replace(pen=self.hand.pen * self.rng.uniform(0.6, 1))
        ink = np.pad(self.ink(text := self.text(["d"])), HEIGHT // 2)
        left, top, width, height = cv2.boundingRect((ink > 0.1).view(np.uint8))
        above, beside = self.rng.choice([0, 2, 8, 14]), self.rng.choice([0, 2, 10, 20])
        ink = ink[top - above : top + height + above, left - beside : left + width + beside]
        zoom = self.rng.uniform(24, 48) / len(ink)
        ink = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return Sample(self.kind, photograph(ink, self.rng, fading=0.45), text)


# Out of every so many pictures.
KINDS = {
    "plain": 10,
    "joined": 8,
    "spaced": 2,
    "under_a_title": 1,
    "underlined": 3,
    "among_scraps": 3,
    "boxed": 2,
    "with_others": 2.5,
    "trap": 7,
    "drawing": 6,
    "drawn_digit": 4,
    "drawn_letter": 1,
    "blank": 1,
    "small_digit": 5,
    "plot_of_mnist": 2,
}


def synthetic_sample(mnist, rng):
    kind = rng.choice(list(KINDS), p=np.divide(list(KINDS.values()), sum(KINDS.values())))
    return getattr(Scribe(kind, mnist, rng), kind)()
