"""What `classify` writes for ruled tables and for patterns."""

import csv
from pathlib import Path
from types import SimpleNamespace

import commands
import numpy as np
import pytest
from commands import records
from PIL import Image
from sheets import compose

from digitknn.batches import Place, Result
from digitknn.cli.formats import format_lines
from digitknn.reading.readings import Reading

run = commands.run  # the fixture


@pytest.fixture
def grid(run, mnist):
    """The true texts of sheet.png."""
    sheet = compose(mnist[1], np.random.default_rng(3), (3, 3), plain=True)
    Image.fromarray(sheet.grey).save("sheet.png")
    return sheet.grid


def test_a_grid_marks_unsure_cells_and_keeps_text_as_text():
    texts = [["", "-4", "1,5"], ["-7", "", "3"]]
    reading = SimpleNamespace(grid=texts, unsure_cells={(1, 1), (2, 1), (2, 3)})
    lines = format_lines([Result(Place(Path("a.png")), reading)], "grid")
    assert list(lines) == ['?,-4,"1,5"', "'-7?,,3?"]


def test_a_sheet_comes_back_in_its_shape(run, grid):
    assert run("classify sheet.png --format grid -o sheet.csv")[0] == 0
    rows = csv.reader(Path("sheet.csv").read_text().splitlines())
    assert [[cell.removesuffix("?") for cell in row] for row in rows] == grid


def test_each_number_has_its_cell(run, grid):
    rows = csv.DictReader(run("classify sheet.png seven.png --format numbers")[1].splitlines())
    cells = {
        (str(r), str(c)): t for r, row in enumerate(grid, 1) for c, t in enumerate(row, 1) if t
    }
    assert {(r["cell_row"], r["cell_column"]): r["text"] for r in rows} == cells | {("", ""): "7"}


def test_several_grids_stay_apart_and_a_picture_without_one_is_named(run, grid):
    one = run("classify sheet.png --format grid")[1]
    status, out, err = run("classify sheet.png two.png table.csv sheet.png --format grid")
    assert (status, out) == (1, f"sheet.png\n{one}\nsheet.png\n{one}")
    named = [line.partition(":")[0] for line in err.splitlines() if "no ruled table" in line]
    assert named == ["two.png", "table.csv"]


def test_without_any_grid_no_file_is_written(run):
    assert run("classify two.png --format grid -o out.csv")[0] == 1
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(("form", "n_lines"), [("table", 2), ("csv", 2), ("numbers", 1)])
def test_a_reading_may_have_no_numbers(form, n_lines):
    lines = format_lines([Result(Place(Path("a.png")), Reading("shape", []))], form)
    assert len(list(lines)) == n_lines


def test_a_number_that_cannot_match_the_pattern_is_unsure(run, caplog):
    out = run("classify seven.png two.png table.csv --json --pattern [5-9]")[1]
    seven, two = records(out)[:2]
    assert (seven["text"], seven["unsure"], two["text"], two["unsure"]) == ("7", False, "2", True)
    assert "does not apply to a table" in caplog.text
    Path("labels.csv").write_text("file,text\nseven.png,7\ntwo.png,2")
    assert records(run("evaluate --test labels.csv --json --pattern [5-9]")[1])[0]["sure"] == 1
