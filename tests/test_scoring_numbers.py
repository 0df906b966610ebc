"""`evaluate --test` with a CSV of labelled numbers."""

from pathlib import Path

import commands
import numpy as np
import pytest
from commands import records
from layouts import Sheet
from PIL import Image
from scenes import ink_of, paint

run = commands.run  # the fixture


@pytest.fixture
def saved(run, mnist):
    """What `--format numbers` says of a picture with 7.5 and -42."""
    sheet = Sheet(mnist[1], np.random.default_rng(0))
    sheet.write("7.5 -42", 100, 100)
    Image.fromarray(sheet.scan(tilt=0)).save("pair.png")
    lines = run("classify pair.png --format numbers")[1]
    return lines.replace("unsure", "ignored", 1)


def score(run, labels, *more):
    Path("labels.csv").write_text(labels)
    status, out, err = run("evaluate --test labels.csv --json --device cpu", *more)
    (record,) = records(out)
    return status, record, err


def test_whole_pictures(run, saved):
    Image.new("L", (99, 99)).save("blank.png")
    labels = 'file,text\nseven.png,7\ntwo.png,3\npair.png,"7,5 -42"\nblank.png,1\n'
    status, record, _ = score(run, labels)
    assert (status, record["method"], record["count"], record["accuracy"]) == (0, "shape", 4, 0.5)
    assert record["sure_errors"] == 1 and record["sure"] + record["unsure"] == 4
    assert [(m["source"], m["line"], m["truth"], m["answer"]) for m in record["mistakes"]] == [
        ("two.png", 3, "3", "2"),
        ("blank.png", 5, "1", ""),
    ]
    out = run("evaluate --test labels.csv")[1]
    assert "Wholly right: 50.0%" in out and "wrong among the sure: 1 of" in out


def test_each_box_is_compared_with_the_number_in_it(run, saved):
    assert score(run, saved)[1]["errors"] == 0
    _, record, _ = score(run, saved.replace("-42", "42") + "pair.png,,,9,900,900,950,950\n")
    assert [(m["truth"], m["answer"]) for m in record["mistakes"]] == [("42", "-42"), ("9", "")]
    assert record["mistakes"][1]["unsure"] and record["digits_accuracy"] == pytest.approx(2 / 3)


def test_a_file_that_cannot_be_read_is_left_out_of_the_count(run):
    Path("bad.png").write_text("no picture")
    with Image.open("seven.png") as seven, Image.open("two.png") as two:
        seven.save("scan.tif", save_all=True, append_images=[two])
    rows = "file,text,page\nscan.tif,2,2\nscan.tif,7\nscan.tif,7,3\nbad.png,1\nabsent.png,1"
    status, record, _ = score(run, rows)
    assert (status, record["count"], record["errors"], len(record["skipped"])) == (1, 1, 0, 4)
    assert "a column 'page'" in record["skipped"][1]


def test_zeros_that_a_spreadsheet_dropped_are_named(run, mnist):
    zero, seven = (ink_of(mnist[1].images[n], (110, 160), 100, (5, 30)) for n in (3, 0))
    paint(np.pad(np.hstack([zero, seven]), 30)).save("a.png")
    _, record, err = score(run, "file;text\na.png;7")
    assert record["errors"] == 1 and "line 2 has 7 for 07" in err


def test_the_report_shows_each_mistake_with_its_crop(run, saved):
    Path("two.png").rename("a&lt;.png")
    score(run, saved.replace("-42", "-43") + "a&lt;.png,,,3\n", "--report", "r.html")
    page = Path("r.html").read_text()
    assert page.count("<article") == page.count('src="data:image/jpeg') == page.count("src=") == 2
    assert "-43 read as -42" in page and "Line 4: a&amp;lt;.png" in page


@pytest.mark.parametrize("line", ["tune --test labels.csv", "classify two.png --train labels.csv"])
def test_labelled_numbers_are_no_labelled_images(run, line):
    Path("labels.csv").write_text("file,text\nseven.png,7")
    status, _, err = run(line)
    assert status == 1 and "only teach and evaluate --test take" in err
