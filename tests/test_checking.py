"""Checking a batch in the report of `classify`, in real Chromium."""

import base64
import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scenes import ink_of, paint
from standins import number, reading
from typer.testing import CliRunner

from digitknn import InputError
from digitknn.batches import Place, Result
from digitknn.cli import app
from digitknn.datasets.numbers import load_numbers
from digitknn.reports import readings
from digitknn.reports.crops import crop_around
from digitknn.reports.entries import entries_of

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
SPLIT = "the vote is split"


@pytest.fixture(scope="module")
def vote(recognizer, mnist):
    return next(recognizer.read_prepared(mnist[1].images[:1])).digits[0]


@pytest.fixture
def batch(vote):
    """Its doubts are 34, 56, the 78 beside unread ink, and that ink."""
    first = [
        number(vote, "12", cell=(1, 2)),
        number(vote, "34", top=200, reason=SPLIT, unsure_at=1, cell=(2, 2)),
        number(vote, "56", top=300, reason="it could also be 36", rival="36"),
    ]
    second = [number(vote, "78"), number(vote, "-9.5", top=500)]
    return [
        Result(Place(Path("a.pdf"), page=2), reading(first)),
        Result(Place(Path("b.png")), reading(second, unread=[(170, 100, 200, 140)])),
    ]


@pytest.fixture
def write(tmp_path):
    def write(results):
        report = readings.ReadingReport("By shape")
        for result in results:
            report.add(result)
        (tmp_path / "check.html").write_text(report.html(), "utf-8")

    return write


@pytest.fixture
def visit(browser, tmp_path):
    contexts, errors = [], []

    def visit(script="", **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(script)
        page.goto((tmp_path / "check.html").as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


def texts(page):
    return page.locator(".row:visible input").evaluate_all("all => all.map(each => each.value)")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, key="Control+s"):
    with page.expect_download() as download:
        press(page, key)
    with download.value.path().open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_from_pictures_to_a_csv(visit, mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    paint(ink_of(mnist[1].images[0])).save("scans/é.png")
    np.save("scans/table.npy", mnist[1].images[:2])
    Path("scans/void.png").write_bytes(b"")
    CliRunner().invoke(app, ["classify", "scans", "--report", "check.html"], catch_exceptions=False)
    page = visit()
    expect(page.locator(".crop")).to_have_count(3)
    expect(page.locator(".problems")).to_contain_text("void.png: the file is empty")
    assert sorted(columns(saved(page), "file", "row", "text", "error")) == [
        (str(tmp_path / "scans/table.npy"), "1", "7", ""),
        (str(tmp_path / "scans/table.npy"), "2", "2", ""),
        (str(tmp_path / "scans/void.png"), "", "", "the file is empty"),
        (str(tmp_path / "scans/é.png"), "", "7", ""),
    ]


def test_the_keyboard_alone_corrects_and_saves(write, visit, batch):
    write(batch)
    page = visit()
    assert texts(page) == ["34", "56", "78", "", "12", "-9.5"]
    press(page, "3", "9", "Enter", "Delete", "Enter", "Enter", "4", "Enter")
    expect(page.locator("#progress")).to_have_text("4 checked, 0 in doubt")
    rows = saved(page, "Enter")
    assert columns(rows, "text", "checked", "unsure") == [
        ("12", "false", "false"),
        ("39", "true", "false"),
        ("", "true", "false"),
        ("78", "true", "false"),
        ("4", "true", "false"),
        ("-9.5", "false", "false"),
    ]
    places = columns(rows, "file", "page", *readings.CELL_COLUMNS, *readings.BOX_COLUMNS)
    assert places[0] == (str(Path.cwd() / "a.pdf"), "2", "1", "2", "100", "100", "160", "140")
    assert places[4] == (str(Path.cwd() / "b.png"), "", "", "", "170", "100", "200", "140")


def test_the_saved_csv_is_one_of_labelled_numbers(write, visit, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for result in batch:
        result.place.source.touch()
    write(batch)
    page = visit()
    page.locator(".row input").nth(0).fill("-3-4")
    page.locator(".row input").nth(2).fill("789")  # with the unread ink, which ends at 200
    with page.expect_download() as download:
        page.get_by_role("button", name="Save CSV").click()
    pages = load_numbers(download.value.path()).pages
    assert [(p.picture, p.page, label.text, label.box) for p in pages for label in p.labels] == [
        (tmp_path / "a.pdf", 2, "-3-4", (100, 200, 160, 240)),
        (tmp_path / "b.png", None, "789", (100, 100, 200, 140)),
    ]


def test_passing_over_taking_back_and_going_on_to_the_sure(write, visit, batch):
    write(batch)
    page = visit()
    fields = page.locator(".row input")
    press(page, "ArrowDown", "0", "Escape")
    assert columns(saved(page), "text", "checked", "unsure")[2] == ("56", "false", "true")
    press(page, "Enter", "Enter", "Enter")
    expect(fields.first).to_be_focused()
    press(page, "Enter", "ArrowDown", "Enter")
    expect(fields.last).to_be_focused()
    press(page, "Shift+Enter")
    expect(fields.nth(4)).to_be_focused()
    expect(page.locator("#progress")).to_have_text("5 checked, 0 in doubt")


def test_a_held_key_accepts_only_one(write, visit, batch):
    write(batch)
    page = visit()
    for _ in range(3):
        page.keyboard.down("Enter")
    expect(page.locator("#progress")).to_have_text("1 checked, 3 in doubt")


def test_edits_survive_a_reload_but_not_a_new_report(write, visit, batch):
    write(batch)
    page = visit()
    press(page, "1", "Enter", "Backspace")
    page.reload()
    assert texts(page)[:3] == ["1", "", "78"]
    expect(page.locator(".row input").nth(2)).to_be_focused()
    write(batch)
    page.reload()
    assert texts(page)[:3] == ["34", "56", "78"]
    expect(page.locator(".checked")).to_have_count(0)


def test_two_tabs_keep_each_others_edits(write, visit, batch):
    write(batch)
    page = visit()
    other = page.context.new_page()
    other.goto(page.url)
    press(page, "1")
    expect(other.locator(".row input").first).to_have_value("1")
    press(other, "ArrowDown", "2")
    expect(page.locator(".checked")).to_have_count(2)


def test_without_storage_it_says_so_and_still_saves(write, visit, batch):
    write(batch)
    page = visit("Object.defineProperty(window, 'localStorage', { get() { throw Error(); } })")
    expect(page.get_by_role("alert")).to_contain_text("cannot keep your edits")
    press(page, "1")
    assert saved(page)[1]["text"] == "1"


def test_unread_ink_is_shown_with_its_neighbour_and_is_no_number(write, visit, batch):
    write(batch)
    page = visit()
    expect(page.get_by_text("Numbers: 5, of which 3 unsure")).to_contain_text("unread ink: 1.")
    page.get_by_label("Only unsure").check()
    assert texts(page) == ["34", "56", "78", ""]
    expect(page.locator(".row").nth(3)).to_contain_text("not read")
    marks = page.locator(".doubted rect").evaluate_all("all => all.map(e => e.x.baseVal.value)")
    assert marks == [130, 100, 170, 170]  # the 4, the 5, and the unread ink in both of its rows


def test_ink_amid_a_number_is_corrected_in_that_number(vote):
    (entry,) = entries_of(reading([number(vote, "123")], unread=[(130, 100, 160, 140)]))
    assert entry.reason and entry.doubted == [(130, 100, 160, 140)]


@pytest.mark.parametrize(("cell", "doubts"), [((1, 1), [""]), ((2, 1), ["12", ""])])
def test_in_a_table_unread_ink_casts_doubt_only_on_its_own_cell(vote, cell, doubts):
    below = number(vote, "12", cell=(2, 1))
    sheet = reading([below], unread=[(100, 50, 160, 90)], unsure_cells=[cell])
    assert [entry.text for entry in entries_of(sheet) if entry.reason] == doubts


def test_a_table_with_only_a_heading(write, visit):
    write([Result(Place(Path("form.png")), reading([], unread=[(100, 50, 160, 90)]))])
    assert texts(visit()) == [""]


def test_rows_are_compact_and_votes_open_on_demand(write, visit, batch):
    write(batch)
    page = visit()
    expect(page.locator(".place").first).to_have_text("a.pdf, page 2, row 2, column 2")
    assert page.locator("#rows .row").first.bounding_box()["height"] < 75
    expect(page.locator(".vote")).to_have_count(0)
    press(page, "Tab", "Enter")
    expect(page.locator(".voters li:visible")).to_have_count(2 * 20)
    press(page, "Enter")
    expect(page.locator(".vote")).to_have_count(0)


def test_text_stays_text(write, visit, vote):
    name = '</script><img src=x>,"a".png'
    failure = Result(Place(Path("b.png")), InputError("=<b>1"))
    write([Result(Place(Path(name)), reading([number(vote, "1")] * 4)), failure])
    page = visit()
    typed = ["=1+1", "-1,5", "-1-2", '<i>"007']
    for field, text in zip(page.locator(".row input").all(), typed, strict=True):
        field.fill(text)
    page.reload()
    assert texts(page) == typed and page.locator("img, b, i").count() == 0
    *rows, failed = saved(page)
    assert [row["text"] for row in rows] == ["'=1+1", "-1,5", "'-1-2", '<i>"007']
    assert rows[0]["file"] == str(Path.cwd() / name) and failed["error"] == "'=<b>1"


def test_past_the_limits_the_csv_still_has_all(write, visit, batch, monkeypatch):
    monkeypatch.setattr(readings, "MAX_ROWS", 1)
    monkeypatch.setattr(readings, "MAX_VOTERS", 40)
    write(batch)
    page = visit()
    assert texts(page) == ["34", "12"]
    expect(page.get_by_text("The CSV has all")).to_be_visible()
    page.get_by_role("button", name="Votes").last.click()
    expect(page.locator(".votes")).to_contain_text("no room")
    assert len(saved(page)) == 6


@pytest.mark.parametrize("width", [320, 390, 700])
def test_on_a_phone_the_thumb_stays_in_place(write, visit, vote, width):
    doubts = [number(vote, str(n), reason=SPLIT) for n in range(30)]
    doubts.append(number(vote, "1234567890" * 2, reason=SPLIT))
    write([Result(Place(Path("a-long-name-" * 5 + ".png")), reading(doubts))])
    page = visit(**PHONE | {"viewport": {"width": width, "height": 700}})
    buttons, bar = page.get_by_label("Accept"), page.locator(".filters")
    buttons.first.tap()
    box = buttons.nth(1).bounding_box()
    assert min(box["width"], box["height"]) >= 44 and box["y"] >= bar.bounding_box()["height"]
    for _ in range(29):
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#progress")).to_have_text("30 checked, 1 in doubt")
    page.get_by_role("button", name="-", exact=True).tap()
    press(page, "5")
    assert texts(page)[-1] == "-5"
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def pixels_of(crop):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(crop.url.partition(",")[2]))))


def test_a_shrunk_crop_keeps_every_thin_stroke():
    picture = np.full((1000, 1000, 1), 255, np.uint8)
    picture[:, 50::101] = 0
    page = reading([], picture=picture, region=(0, 0, 1000, 1000)).page
    pixels = pixels_of(crop_around(page, (0, 0, 1000, 1000)))
    is_dark = pixels[len(pixels) // 2] < 240
    assert len(pixels) <= 160 and (is_dark[1:] & ~is_dark[:-1]).sum() == 10


def test_a_crop_knows_where_it_lies():
    """The page shows a part of the picture at half its size, with ink at (500, 300) of it."""
    picture = np.full((400, 500, 1), 255, np.uint8)
    picture[100:120, 150:160] = 0
    page = reading([], picture=picture, region=(200, 100, 1200, 900)).page
    crop = crop_around(page, (500, 300, 520, 340))
    ys, xs = np.nonzero(pixels_of(crop) < 128)
    assert (crop.box[0] + 2 * xs.min(), crop.box[1] + 2 * ys.min()) == (500, 300)
    assert crop.box[2] - crop.box[0] == 2 * pixels_of(crop).shape[1]
