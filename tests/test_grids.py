"""The geometry of ruled tables: finding the grid, straightening it and erasing its rules."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from digitknn.reading.tables import find_table, straighten
from tests import layouts, scenes, sheets

INK = 0.15  # darkness that no grain reaches


@pytest.fixture(scope="module")
def digits(mnist):
    return mnist[1]


def compose(digits, seed=0, **options):
    return sheets.compose(digits, np.random.default_rng(seed), **options)


def ruled(ys, xs, size=(400, 500)):
    grey = np.full(size, 230, np.uint8)
    for y in ys:
        grey[y - 1 : y + 2, xs[0] - 1 : xs[-1] + 2] = 40
    for x in xs:
        grey[ys[0] - 1 : ys[-1] + 2, x - 1 : x + 2] = 40
    return grey


def spoilt_shares(sheet):
    """The share of cells with ink that nobody wrote, and the share of the writing that is lost."""
    table = find_table(sheet.grey)
    straight = straighten(sheet.grey, table)
    writing = straighten(sheet.writing, table).grey
    near_writing = cv2.dilate(np.uint8(writing > 20), np.ones((7, 7))) > 0
    stray = (straight.ink > INK) & ~near_writing & (straight.cells >= 0)
    dirty = np.sum(np.bincount(straight.cells[stray]) >= 6) / table.owners.size
    return dirty, np.mean(straight.ink[writing > 0.6 * writing.max()] < INK)


@pytest.mark.parametrize("trait", sheets.CHANCES)
def test_finds_the_grid(digits, trait):
    sheet = compose(digits, shape=(6, 4), plain=True, **{trait: True})
    table = find_table(sheet.grey)
    assert table.shape == (6, 4)
    assert table.owners.tolist() == sheet.owners.tolist()
    row = table.sizes()[0].min()
    assert np.abs(table.corners - sheet.corners).max() < 0.12 * row


@pytest.mark.parametrize("trait", [trait for trait in sheets.CHANCES if "_paper" not in trait])
def test_erases_the_rules_and_keeps_the_writing(digits, trait):
    dirty, lost = spoilt_shares(compose(digits, shape=(6, 4), plain=True, **{trait: True}))
    assert dirty == 0
    assert lost < 0.02


def test_finds_nearly_all_mixed_sheets(digits):
    found = [(sheet, find_table(sheet.grey)) for sheet in (compose(digits, n) for n in range(30))]
    assert sum(bool(table) and table.shape == sheet.owners.shape for sheet, table in found) >= 28


def test_finds_200_cells_in_12_megapixels(digits):
    sheet = compose(digits, large=True, plain=True, askew=True, shadow=True)
    assert sheet.grey.shape == (3000, 4000)
    assert np.abs(find_table(sheet.grey).corners - sheet.corners).max() < 4


def test_takes_the_larger_of_two_tables():
    grey = np.minimum(
        ruled([20, 60, 100], [20, 80, 140]), ruled([150, 250, 350], [50, 150, 300, 450])
    )
    assert find_table(grey).shape == (2, 3)


def test_a_line_to_write_on_is_no_rule():
    grey = ruled([50, 150, 250], [50, 250, 450])
    grey[220:222, 50:210] = 40
    assert find_table(grey).shape == (2, 2)


def test_a_column_of_tall_ones_is_no_rule():
    ys = range(50, 351, 60)
    grey = ruled(ys, [50, 250, 450])
    for y in ys[:-1]:
        grey[y + 12 : y + 60, 148:152] = 40
    assert find_table(grey).shape == (5, 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", sheets.LOOKALIKES)
def test_a_lookalike_is_no_table(digits, kind, seed):
    assert find_table(sheets.lookalike(kind, digits, np.random.default_rng(seed))) is None


@pytest.mark.parametrize("kind", layouts.KINDS)
def test_of_the_layouts_only_the_grid_is_a_table(digits, kind):
    table = find_table(layouts.compose(kind, digits, np.random.default_rng(0))[0])
    assert (table and table.shape) == ((2, 3) if kind == "grid" else None)


@pytest.mark.parametrize("pitch", [15, 24, 40, 70])
def test_a_digit_on_squared_paper_is_no_table(digits, pitch):
    ink = np.maximum(scenes.ink_of(digits.images[0]), scenes.lines(pitch, 0.3, squared=True))
    assert find_table(np.asarray(scenes.paint(ink, grain=2).convert("L"))) is None


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 255), st.integers(1, 40))
def test_noise_and_blank_pictures_hold_no_table(height, width, brightest, blur):
    noise = np.random.default_rng(0).integers(0, brightest + 1, (height, width), np.uint8)
    assert find_table(cv2.blur(noise, (blur, blur))) is None


def test_straightened_pictures_agree_with_the_table():
    grey = ruled([50, 150, 250], [50, 250, 450])
    grey[52:149, 249:252] = 230  # merges the top row
    grey[120:180, 100:106] = 40  # a stroke across a rule
    table = find_table(grey)
    assert table.owners.tolist() == [[0, 0], [2, 3]]
    straight = straighten(grey, table)
    assert [picture.dtype for picture in straight[:4]] == ["uint8", "int32", "bool", "float32"]
    assert np.unique(straight.cells).tolist() == [-1, 0, 2, 3]

    rows, columns = np.nonzero(straight.ink > 0.5)
    assert len(rows) == pytest.approx(60 * 6, rel=0.1)
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert straight.source_boxes(np.array([box]))[0] == pytest.approx([100, 120, 106, 180], abs=1)
    assert straight.source_boxes(np.empty((0, 4))).shape == (0, 4)

    drawn = (straight.grey < 135) & (straight.ink < 0.5)
    assert straight.rules[drawn].mean() > 0.99
    assert straight.rules.sum() < 1.5 * drawn.sum()
