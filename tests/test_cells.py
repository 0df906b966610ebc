"""A ruled sheet comes back as a grid of texts."""

import numpy as np
import pytest
from layouts import compose
from PIL import Image, ImageDraw
from sheets import compose as compose_sheet
from sheets import right_cells

from digitknn.reading.writing import find_writing


def table(mnist, texts, shifts=()):
    """Cells of 170 × 90 pixels. `shifts` moves some cells' writing down."""
    from layouts import Sheet

    rows, columns = np.shape(texts)
    sheet = Sheet(mnist[1][100:], np.random.default_rng(3), (170 * columns + 80, 90 * rows + 80))
    for place in np.ndindex(rows, columns):
        y = 85 + 90 * place[0] + dict(shifts).get(place, 0)
        sheet.write(texts[place[0]][place[1]], 60 + 170 * place[1], y, gaps=(0.1, 0.15))
    xs, ys = 40 + 170 * np.arange(columns + 1), 40 + 90 * np.arange(rows + 1)
    sheet.rules([(x, 40, x, ys[-1]) for x in xs] + [(40, y, xs[-1], y) for y in ys])
    return 240 - np.asarray(sheet.ink) // 5 * 4


def test_empty_cells_shift_nothing(recognizer, mnist):
    texts = [["7", "", "21"], ["", "", ""], ["", "40", "3"]]
    reading = recognizer.read(table(mnist, texts))
    assert reading.grid == reading.to_json()["grid"] == texts
    assert [(n.cell, n.row) for n in reading.numbers] == [
        ((1, 1), 0),
        ((1, 3), 0),
        ((3, 2), 2),
        ((3, 3), 2),
    ]
    left, top, right, bottom = reading.numbers[2].box
    assert 210 < left < right < 380 and 220 < top < bottom < 310


def test_a_digit_that_crosses_a_rule_belongs_to_the_cell_with_most_of_it(recognizer, mnist):
    picture = table(mnist, [["7", "2"], ["", ""]], shifts={(0, 0): 28, (0, 1): 62})
    assert recognizer.read(picture).grid == [["7", ""], ["", "2"]]


def test_an_empty_table_is_a_grid_of_nothing(recognizer, mnist):
    reading = recognizer.read(table(mnist, [["", ""], ["", ""]]))
    assert (reading.grid, reading.text, reading.unsure) == ([["", ""], ["", ""]], "", False)


def test_a_heading_is_an_unsure_cell(recognizer, mnist):
    picture = Image.fromarray(table(mnist, [["", ""], ["7", "2"]]))
    ImageDraw.Draw(picture).text((52, 60), "Name", 30, font_size=52)
    reading = recognizer.read(picture)
    assert reading.unsure_cells == {(1, 1)} and reading.grid[1] == ["7", "2"]


def test_printed_digits_are_read(recognizer, mnist):
    picture = Image.fromarray(table(mnist, [[""] * 5] * 2))
    for digit in range(10):
        place = 100 + 170 * (digit % 5), 55 + 90 * (digit // 5)
        ImageDraw.Draw(picture).text(place, str(digit), 30, font_size=52)
    assert recognizer.read(picture).grid == [list("01234"), list("56789")]


@pytest.mark.parametrize("kind", ["comb", "plain", "underlined"])
def test_other_layouts_have_no_grid(recognizer, mnist, kind):
    reading = recognizer.read(compose(kind, mnist[1], np.random.default_rng(0))[0])
    assert reading.grid is None and {number.cell for number in reading.numbers} == {None}


def test_composed_photos(recognizer, mnist):
    rng = np.random.default_rng(2028)
    sheets = [compose_sheet(mnist[1], rng) for _ in range(12)]
    readings = recognizer.read_pages([find_writing(sheet.grey) for sheet in sheets])
    assert np.concatenate(list(map(right_cells, readings, sheets))).mean() >= 0.94
