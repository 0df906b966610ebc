"""Numbers as people write them: marks, gaps, rules and whole sheets. Nothing is lost silently."""

import itertools

import numpy as np
import pytest
from layouts import KINDS, Sheet, compose
from PIL import Image, ImageDraw, ImageFont

from digitknn.reading.writing import find_writing

SEVEN, TWO = (
    [(0, 0), (60, 0), (25, 120)],
    [(0, 25), (20, 0), (50, 5), (55, 35), (0, 120), (65, 120)],
)
ZERO = [(28 + 28 * np.sin(t), 60 - 60 * np.cos(t)) for t in np.linspace(0, 6.4, 30)]
ONE = [(2, 0), (0, 120)]


def drawing(*placed, size=(280, 280)):
    picture = Image.new("L", size, 255)
    for path, x, y in placed:
        ImageDraw.Draw(picture).line([(x + a, y + b) for a, b in path], 0, 11, joint="curve")
    return picture


@pytest.fixture(scope="module")
def composed(recognizer, mnist):
    """For each kind, whether each of 100 pictures is right, and whether it is sure."""
    rng, outcomes = np.random.default_rng(2027), {}
    for kind in KINDS:
        pictures, texts = zip(*(compose(kind, mnist[1], rng) for _ in range(100)), strict=True)
        readings = recognizer.read_pages([find_writing(picture) for picture in pictures])
        pairs = zip(readings, texts, strict=True)
        outcomes[kind] = np.array(
            [(r.text.replace(",", ".") == t.replace(",", "."), not r.unsure) for r, t in pairs]
        )
    return outcomes


@pytest.mark.parametrize("kind", KINDS)
def test_layouts(composed, kind):
    """The measured accuracy, less two standard errors of a sample of 100."""
    target = {"touching": 0.82, "grid": 0.9, "spaced": 0.94}.get(kind, 0.97)
    assert composed[kind][:, 0].mean() >= target - 2 * (target * (1 - target) / 100) ** 0.5


def test_sure_readings_are_right(composed):
    is_right, is_sure = np.concatenate(list(composed.values())).T
    assert is_sure.mean() > 0.75 and is_right[is_sure].mean() >= 0.99


def test_numbers_have_boxes_and_digits_only_digits(recognizer, mnist):
    sheet = Sheet(mnist[1], np.random.default_rng(0))
    sheet.write("7.5 -42", 100, 100)
    sheet.write("12/03", 100, 230)
    reading = recognizer.read(sheet.scan(tilt=0))
    assert reading.text == "7.5 -42\n12/03"
    assert [digit.digit for digit in reading.digits] == [7, 5, 4, 2, 1, 2, 0, 3]
    first, second, third = (number.box for number in reading.numbers)
    assert first[2] < second[0] and max(first[3], second[3]) < third[1]


def test_commas_are_told_from_points(recognizer, mnist):
    rng, wanted = np.random.default_rng(0), [",", "."] * 15
    sheets = [Sheet(mnist[1], rng) for _ in wanted]
    for sheet, mark in zip(sheets, wanted, strict=True):
        sheet.write(f"{sheet.number(2, 2)}{mark}{sheet.number(1, 1)}", 100, 200)
    texts = [recognizer.read(sheet.scan()).text for sheet in sheets]
    assert sum(text[2] == mark for text, mark in zip(texts, wanted, strict=True)) >= 28


@pytest.mark.parametrize(("text", "path", "width"), [("7", SEVEN, 60), ("1", ONE, 2)])
def test_a_digit_against_any_edge_of_the_pad(recognizer, text, path, width):
    corners = itertools.product((2, 110, 277 - width), (2, 80, 158))
    assert [recognizer.read(drawing((path, x, y))).text for x, y in corners] == [text] * 9


def test_a_number_that_runs_into_the_edge(recognizer):
    placed = (TWO, 8, 80), (ZERO, 90, 80), (TWO, 160, 80), (SEVEN, 240, 80)
    assert recognizer.read(drawing(*placed, size=(295, 280))).text == "2027"


def test_a_stray_dot_beside_a_lone_digit_is_no_mark(recognizer):
    dot = [(0, 0), (9, 1)]
    assert recognizer.read(drawing((SEVEN, 90, 80), (dot, 165, 196))).text == "7"


def test_the_base_of_a_2_in_a_tight_crop(recognizer):
    two = drawing(([*TWO[:-1], (110, 120)], 6, 6), size=(116, 132))
    assert recognizer.read(two.resize((28, 28), Image.Resampling.BOX)).text == "2"


@pytest.mark.parametrize("letter", "AEKMRWX")
def test_a_letter_among_digits_is_unsure(recognizer, letter):
    picture = drawing((TWO, 30, 80), (SEVEN, 330, 80), size=(430, 280))
    ImageDraw.Draw(picture).text((210, 200), letter, font=ImageFont.load_default(165), anchor="ms")
    reading = recognizer.read(picture)
    assert reading.unsure and reading.reason


@pytest.mark.parametrize("width", [110, 160, 200])
def test_a_drawn_m_is_no_sure_eleven(recognizer, width):
    picture = Image.new("L", (280, 280), 255)
    corners = [(0, 230), (0.15, 50), (0.5, 210), (0.85, 50), (1, 230)]
    ImageDraw.Draw(picture).line([(40 + x * width, y) for x, y in corners], 0, 8, "curve")
    assert recognizer.read(picture).unsure


def sheet_of(digits, columns, cell):
    boxes = [Image.fromarray(255 - image[4:24, 4:24].numpy()) for image in digits.images]
    sheet = Image.new("L", (columns * cell, len(digits) // columns * cell), 255)
    for n, box in enumerate(boxes):
        sheet.paste(box, (n % columns * cell + 1, n // columns * cell + 1))
    return sheet


def test_a_sheet_of_2500_close_digits(recognizer, mnist):
    reading = recognizer.read(sheet_of(mnist[1][:2500], 50, 22))
    rows = [[c for c in row if c.isdigit()] for row in reading.text.splitlines()]
    assert len(rows) == 50
    truths = mnist[1].labels[:2500].view(50, 50).tolist()
    right = [
        int(c) == t
        for row, truth in zip(rows, truths, strict=True)
        for c, t in zip(row, truth, strict=False)
    ]
    assert sum(right) > 0.9 * 2500


@pytest.mark.parametrize(("row", "height"), [(45, 600), (79, 2800)])
def test_a_long_row_on_a_large_page_keeps_its_digits(recognizer, mnist, row, height):
    """Another guess reads only a part of the first, and the second's tallest are bold as blots."""
    page = np.full((height, 2800), 255, np.uint8)
    page[280:308] -= np.hstack(list(mnist[1].images[100 * row :][:100].numpy()))
    assert len(recognizer.read(page).digits) >= 99


def test_one_large_digit_hides_no_small_ones(recognizer, mnist):
    page = Image.new("L", (1654, 2339), 255)
    page.paste(
        sheet_of(mnist[1][:100], 20, 28).resize((1120, 280), Image.Resampling.BICUBIC), (200, 1300)
    )
    page.paste(
        sheet_of(mnist[1][:1], 1, 22).resize((700, 700), Image.Resampling.BICUBIC), (400, 200)
    )
    assert len(recognizer.read(page).digits) == 101


def test_without_centring_a_digit_stays_where_it_was(recognizer):
    picture = drawing((SEVEN, 10, 10))
    (as_drawn,), (centred,) = (recognizer.read(picture, normalize=n).digits for n in (False, True))
    assert not as_drawn.image[:, 10:].any() and centred.image[:, 14:].any()


def test_unread_ink_far_from_any_number_makes_the_reading_unsure(recognizer):
    picture = drawing((TWO, 30, 80), (SEVEN, 120, 80), size=(800, 280))
    ImageDraw.Draw(picture).text((680, 200), "W", font=ImageFont.load_default(165), anchor="ms")
    reading = recognizer.read(picture)
    assert (reading.text, reading.numbers[0].unsure, reading.unsure) == ("27", False, True)
    assert reading.unread[0][0] > 550 and "not read" in reading.reason
