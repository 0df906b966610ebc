"""No ink is lost, so that sure means sure."""

from dataclasses import replace

import numpy as np
import pytest
from hands import STRAIGHT_DIGITS, straight_drawing
from hard_layouts import (
    EASILY_LOST,
    EASILY_MISTAKEN,
    compose_hard,
    even_sheet,
    faded,
    has_sure_wrong_number,
)
from hypothesis import given
from hypothesis import strategies as st
from layouts import Sheet
from PIL import Image, ImageDraw, ImageFont

from digitknn import preprocess
from digitknn.reading.choosing import Choice
from digitknn.reading.writing import find_writing


def read_all(recognizer, pictures):
    return recognizer.read_pages([find_writing(picture) for picture in pictures])


def composed(recognizer, mnist, kind, count):
    rng = np.random.default_rng(2028)
    pictures, texts = zip(*(compose_hard(kind, mnist[1], rng) for _ in range(count)), strict=True)
    return list(zip(read_all(recognizer, pictures), texts, strict=True))


@pytest.mark.parametrize("kind", EASILY_LOST)
def test_ink_that_is_easily_lost_is_read(recognizer, mnist, kind):
    pairs = composed(recognizer, mnist, kind, 50)
    assert sum(reading.text == text for reading, text in pairs) >= 43


@pytest.mark.parametrize("kind", EASILY_MISTAKEN)
def test_what_is_no_number_is_seldom_a_sure_one(recognizer, mnist, kind):
    pairs = composed(recognizer, mnist, kind, 40)
    assert sum(has_sure_wrong_number(reading, text) for reading, text in pairs) <= 4


def test_a_struck_out_number_says_so(recognizer, mnist):
    reasons = [reading.reason for reading, _ in composed(recognizer, mnist, "struck out", 20)]
    assert all(reasons) and sum("struck out" in reason for reason in reasons) >= 14


def test_a_turned_page_says_so_and_an_upright_one_does_not(recognizer, mnist):
    picture, _ = compose_hard("upside down", mnist[1], np.random.default_rng(1))
    turned, upright = read_all(recognizer, [picture, np.rot90(picture, 2).copy()])
    assert all("upside down" in number.reason for number in turned.numbers)
    assert "upside down" not in (upright.reason or "")


def test_straight_digits_that_fill_the_pad(recognizer):
    rng, texts = np.random.default_rng(0), list(STRAIGHT_DIGITS) * 6
    pictures = [straight_drawing(text, rng.uniform(0.88, 0.99), rng) for text in texts]
    assert [reading.text for reading in read_all(recognizer, pictures)] == texts


def test_a_4_that_fills_the_pad_is_prepared_whole(recognizer):
    picture = straight_drawing("4", 0.99, np.random.default_rng(0))
    assert recognizer.predict(preprocess(picture)).item() == 4
    assert recognizer.predict(recognizer.read(picture).digits[0].image).item() == 4


def test_a_clean_decimal_on_the_pad_is_sure(recognizer):
    rng = np.random.default_rng(0)
    pictures = [straight_drawing("7.5", rng.uniform(0.3, 0.5), rng) for _ in range(20)]
    readings = read_all(recognizer, pictures)
    assert {reading.text for reading in readings} == {"7.5"}
    assert sum(not reading.unsure for reading in readings) >= 19


@given(
    st.sampled_from(sorted(STRAIGHT_DIGITS)),
    st.floats(0.15, 0.99),
    st.tuples(st.floats(0, 1), st.floats(0, 1)),
)
def test_a_drawing_reads_the_same_at_any_size_and_place(recognizer, text, height, corner):
    picture = straight_drawing(text, height, np.random.default_rng(0), corner)
    assert recognizer.read(picture).text == text


@given(st.integers(0, 10**6), st.sampled_from(["blot", "frame", "number"]), st.floats(0.35, 1))
def test_a_number_reads_the_same_when_ink_is_added_far_off(recognizer, mnist, seed, other, shade):
    sheet = Sheet(mnist[1], np.random.default_rng(seed), (900, 420))
    sheet.write(sheet.number(2, 4), 40, 80)
    alone = (240 - 220 * shade * np.asarray(sheet.ink) / 255).astype(np.uint8)
    sheet.ink = Image.new("L", sheet.ink.size)
    if other == "number":
        sheet.write(sheet.number(2, 4), 560, 330)
    else:
        fill = 255 if other == "blot" else None
        ImageDraw.Draw(sheet.ink).ellipse((700, 300, 740, 350), fill, 255, 6)
    with_ink = np.minimum(alone, 240 - np.asarray(sheet.ink) // 7 * 6)
    before, after = read_all(recognizer, [alone, with_ink])
    assert after.numbers[0].text == before.numbers[0].text or before.numbers[0].unsure


def test_thin_and_unevenly_faded_digits(recognizer, mnist):
    rng, digits = np.random.default_rng(0), mnist[1][:200]
    large = (Image.fromarray(255 - image.numpy()).resize((112, 112)) for image in digits.images)
    readings = read_all(recognizer, [faded(picture, rng) for picture in large])
    assert sum(r.text == str(int(n)) for r, n in zip(readings, digits.labels, strict=True)) >= 192


@pytest.mark.parametrize(("cell", "margin"), [(28, 0), (28, 30), (36, 20), (28, 200), (28, 600)])
def test_an_even_sheet_is_read_with_any_margin(recognizer, mnist, cell, margin):
    digits = mnist[1][:144]
    reading = recognizer.read(even_sheet(digits, 12, cell, margin))
    rows = [row.replace(" ", "") for row in reading.text.splitlines()]
    truths = ["".join(map(str, row)) for row in digits.labels.view(12, 12).tolist()]
    assert sum(row == truth for row, truth in zip(rows, truths, strict=True)) >= 10


def test_ink_beside_a_number_is_listed_and_makes_it_unsure(recognizer):
    clean = straight_drawing("72", 0.3, np.random.default_rng(0), corner=(0.2, 0.5))
    (number,) = recognizer.read(clean).numbers
    _, top, right, bottom = number.box
    picture, middle = Image.fromarray(clean), (top + bottom) // 2
    for rise in (-25, 25):  # a times sign
        ImageDraw.Draw(picture).line(
            [(right + 20, middle - rise), (right + 70, middle + rise)], 0, 8
        )
    reading = recognizer.read(picture)
    assert not number.unsure and reading.numbers[0].unsure
    assert "not read" in reading.reason and all(box[0] >= right for box in reading.unread)
    assert reading.unread


def test_marks_that_make_no_number_are_unsure(recognizer):
    reading = recognizer.read(straight_drawing("7..5", 0.3, np.random.default_rng(0)))
    assert (reading.text, reading.reason) == ("7..5", "its marks make no number")


def test_reasons_hold_no_raw_distances(recognizer, mnist):
    pairs = composed(recognizer, mnist, "circled", 10) + composed(recognizer, mnist, "letter", 10)
    assert not any(",000" in (reading.reason or "") for reading, _ in pairs)


def test_an_underline_is_no_minus_and_no_unread_ink(recognizer):
    clean = straight_drawing("72", 0.3, np.random.default_rng(0), corner=(0.5, 0.5))
    left, _, right, bottom = recognizer.read(clean).numbers[0].box
    pictures = [Image.fromarray(clean) for _ in range(4)]
    for gap, picture in zip((6, 9, 12, 16), pictures, strict=True):
        ImageDraw.Draw(picture).line([(left - 30, bottom + gap), (right + 30, bottom + gap)], 0, 4)
    assert [(r.text, r.unread) for r in read_all(recognizer, pictures)] == [("72", [])] * 4


def test_a_bold_digit_is_not_taken_for_a_board_on_a_wall(recognizer):
    picture = Image.new("L", (320, 100), 235)
    pen = ImageDraw.Draw(picture)
    pen.text((20, 80), "2495", 20, ImageFont.load_default(80), "ls", stroke_width=2)
    pen.rounded_rectangle((240, 25, 275, 80), 8, 20)
    for top in (36, 61):
        pen.ellipse((253, top, 262, top + 8), 235)
    assert recognizer.read(picture).text.startswith("2495")


def test_ink_that_only_a_losing_guess_saw_still_counts(recognizer, monkeypatch):
    picture = Image.fromarray(straight_drawing("72", 0.3, np.random.default_rng(0), (0.9, 0.5)))
    ImageDraw.Draw(picture).text((10, 180), "W", font=ImageFont.load_default(110), anchor="ls")
    reader = recognizer._reader()
    (first,) = reader.first_views([find_writing(picture)])
    (draft,) = first.drafts
    blind = replace(draft, unread=[])
    monkeypatch.setattr("digitknn.reading.reader.choose", lambda *_: [Choice(blind, 1, [])])
    (lost,) = reader._findings([first]).unread
    assert draft.text == "72" and lost.box[2] <= draft.box[0]
