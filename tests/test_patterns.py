"""A pattern chooses among likely readings, and labels find their ink."""

import re

import numpy as np
import pytest
from hands import straight_drawing
from layouts import Sheet, compose

from digitknn import InputError
from digitknn.reading.writing import find_writing


def drawn(text):
    return straight_drawing(text, 0.35, np.random.default_rng(0))


def test_a_number_that_matches_stays_as_it_is(recognizer):
    reading = recognizer.read(drawn("7.5"), pattern=r"\d\.\d")
    assert (reading.text, reading.unsure) == ("7.5", False)


@pytest.mark.parametrize("pattern", [r"\d{5}", r"\d\.\d", "7", re.compile("0+")])
def test_a_pattern_makes_nothing_sure_that_the_ink_denies(recognizer, pattern):
    reading = recognizer.read(drawn("75"), pattern=pattern)
    assert reading.text == "75" and reading.reason == "no likely reading matches the pattern"


def test_a_pattern_may_have_a_comma_for_a_point(recognizer):
    assert recognizer.read(drawn("7.5"), pattern=r"\d,\d").text == "7,5"


def test_a_pattern_mends_readings_and_says_so(recognizer, mnist):
    rng, texts, pages = np.random.default_rng(0), [], []
    for _ in range(150):
        sheet = Sheet(mnist[1], rng)
        texts.append(f"{sheet.number(2, 2)}.{sheet.number(1, 1)}")
        sheet.write(texts[-1], 100, 200, gaps=(-0.1, 0.02))
        pages.append(find_writing(sheet.scan()))
    free, bound = (recognizer.read_pages(pages, pattern=p) for p in (None, r"\d\d\.\d"))
    right = [sum(r.text == t for r, t in zip(own, texts, strict=True)) for own in (free, bound)]
    assert right[1] >= right[0] + 5
    for reading in bound:
        assert reading.unsure or re.fullmatch(r"\d\d\.\d", reading.text)
        assert re.sub(r"\D", "", reading.text) == "".join(str(d.digit) for d in reading.digits)
    # The few others are second guesses that won without the pattern's help.
    changed = [b for a, b in zip(free, bound, strict=True) if a.text.replace(",", ".") != b.text]
    assert sum("the pattern chose" in str(b.reason) for b in changed) > 0.9 * len(changed)
    chosen = [reading for reading in bound if "the pattern chose" in (reading.reason or "")]
    assert chosen and all(sum(t.percent for t in r.digits[0].account.tally) == 100 for r in chosen)


def test_a_bad_pattern_is_one_line(recognizer):
    with pytest.raises(InputError, match="no regular expression"):
        recognizer.read(drawn("7"), pattern="[0-")


def test_a_label_finds_its_digits_with_or_without_marks(recognizer):
    labels = [("7.5", None), ("75", None), ("7", None), ("7580", None), ("08", None), ("", None)]
    ((marked, bare, *misfits),) = recognizer.align([find_writing(drawn("7.5"))], [labels])
    assert [digit for digit, _ in marked] == [digit for digit, _ in bare] == [7, 5]
    assert recognizer.predict(np.array([image for _, image in bare])).tolist() == [7, 5]
    assert misfits == [None] * 4


def test_a_box_says_which_number_a_label_is_for(recognizer, mnist):
    picture, text = compose("spaced", mnist[1], np.random.default_rng(0))
    boxes = [number.box for number in recognizer.read(picture).numbers]
    (found,) = recognizer.align(
        [find_writing(picture)], [list(zip(text.split(), boxes, strict=True))]
    )
    assert ["".join(str(digit) for digit, _ in own) for own in found] == text.split()
