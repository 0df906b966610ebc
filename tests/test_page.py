"""The page, in real Chromium."""

import io
import re
import shutil

import numpy as np
import pytest
from layouts import Sheet
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from scenes import ink_of, paint
from serving import Server
from sheets import compose

from digitknn.web.widget import DrawingPad

PHONE = {"width": 390, "height": 844}
SEVEN = [(0.3, 0.25), (0.7, 0.25), (0.45, 0.8)]
ONE = [(0.87, 0.25), (0.86, 0.8)]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("examples")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    page, errors = browser.new_page(has_touch=True, device_scale_factor=2), []
    page.on("console", lambda m: "Content Security" in m.text and errors.append(m.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.url)
    yield page
    page.close()
    for folder in server.folder.glob("[0-9]"):
        shutil.rmtree(folder)
    assert errors == []


def stroke(page, points):
    box = page.locator("canvas").first.bounding_box()
    first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=8)
    page.mouse.up()


def draw(page, points):
    stroke(page, points)
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def test_draw_and_change_the_settings(page):
    draw(page, SEVEN)
    expect(page.locator("#answer")).to_have_text("7")
    expect(page.locator(".voters li")).to_have_count(20)
    page.get_by_label("Neighbours, k").press("ArrowLeft")
    expect(page.locator(".voters li")).to_have_count(19)
    page.get_by_label("pixels").check()
    expect(page.locator("#verdict")).to_contain_text("pixels method")
    page.get_by_label("Scale and centre").uncheck()
    expect(page.get_by_label("This is a 7")).to_be_disabled()


def test_several_digits_undo_and_clear(page):
    draw(page, SEVEN)
    draw(page, ONE)
    expect(page.locator("#answer")).to_have_text("71")
    expect(page.locator(".digit-box")).to_have_count(2)
    box = page.locator(".digit-box").last.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".voters li b").first).to_have_text("1")
    page.get_by_label("Digit 1: 7").press("Enter")
    expect(page.locator(".voters li b").first).to_have_text("7")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("Digit 2: 1")).to_be_focused()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#answer")).to_have_text("7")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".voters li")).to_have_count(0)


def test_a_scribble_looks_unsure(page):
    draw(page, [(0.2, 0.8), (0.3, 0.2), (0.5, 0.7), (0.7, 0.2), (0.8, 0.8), (0.1, 0.5), (0.9, 0.4)])
    expect(page.locator("#answer > div > span")).to_have_class("unsure")
    expect(page.locator("#verdict")).to_contain_text("Unsure: ")


@pytest.mark.parametrize("way", ["pick", "drop", "paste"])
def test_a_picture(page, mnist, tmp_path, way):
    paint(ink_of(mnist[1].images[1])).save(tmp_path / "two.png")
    if way == "pick":
        page.set_input_files("#file", tmp_path / "two.png")
    else:
        page.evaluate(
            """([way, bytes]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "two.png"));
                dispatchEvent(way === "drop" ? new DragEvent(way, { dataTransfer: data })
                                             : new ClipboardEvent(way, { clipboardData: data }));
            }""",
            [way, list((tmp_path / "two.png").read_bytes())],
        )
    expect(page.locator("#answer")).to_have_text("2")
    expect(page.get_by_alt_text("Your picture")).to_be_visible()


def test_a_slow_reply_does_not_come_back_after_clear(page):
    draw(page, SEVEN)
    held = []
    page.route("**/api/read*", lambda route: held.append(route))
    with page.expect_request("**/api/read*"):
        page.get_by_label("pixels").check()
    page.get_by_role("button", name="Clear").click()
    held[0].continue_()
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#answer")).to_be_empty()


def test_fits_a_narrow_window(page):
    page.set_viewport_size({"width": 320, "height": 640})
    draw(page, SEVEN)
    expect(page.locator("#answer")).to_have_text("7")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_teach_restart_and_remove(page, tmp_path):
    (tmp_path / "<img src=x>.txt").write_text("stray")
    with Server(tmp_path) as first:
        page.goto(first.url)
        expect(page.locator("#skipped")).to_contain_text("<img src=x>.txt")
        expect(page.locator("#folder")).to_have_text(str(tmp_path))
        draw(page, SEVEN)
        page.get_by_label("This is a 4").click()
        expect(page.locator("#answer")).to_have_text("4")
    with Server(tmp_path) as second:
        page.goto(second.url)
        expect(page.locator("#examples li")).to_have_count(1)
        draw(page, SEVEN)
        expect(page.locator("#answer")).to_have_text("4")
        expect(page.locator(".voters li").first).to_contain_text("taught")
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("#answer")).to_have_text("7")
    assert list(tmp_path.glob("4/*")) == []


def open_picture(page, picture, form="PNG", **options):
    picture.save(file := io.BytesIO(), form, **options)
    page.set_input_files("#file", {"name": "a", "mimeType": "image/png", "buffer": file.getvalue()})


def written(mnist, *rows, seed=0):
    sheet = Sheet(mnist[1], np.random.default_rng(seed))
    for n, row in enumerate(rows):
        sheet.write(row, 100, 100 + 130 * n)
    return Image.fromarray(sheet.scan(tilt=0))


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"] + 1


@pytest.mark.parametrize("method", ["shape", "pixels"])
def test_the_whole_vote_is_in_view(page, method):
    page.get_by_label(method).check()
    page.get_by_label("Neighbours, k").fill("50")
    draw(page, [(0.6, 0.3), (0.4, 0.25), (0.3, 0.45), (0.6, 0.45), (0.4, 0.6), (0.7, 0.8)])
    labels, weights = (
        page.locator(f".voters .{part}").all_inner_texts() for part in ("label", "weight")
    )
    assert len(labels) == len(weights) == 50
    assert set(page.locator(".tally th").all_inner_texts()) == set(labels)
    assert sum(int(text[:-1]) for text in page.locator(".percent").all_inner_texts()) == 100


def test_a_cross_says_why_it_is_unsure(page):
    draw(page, [(0.25, 0.25), (0.75, 0.75)])
    draw(page, [(0.75, 0.25), (0.25, 0.75)])
    expect(page.locator(".verdict")).to_contain_text("Unsure: no known digit looks much like it")


def test_centring_off_shows_that_it_matters(page):
    draw(page, [(0.7, 0.05), (0.95, 0.05), (0.8, 0.4)])
    expect(page.locator("#answer")).to_have_text("7")
    page.get_by_label("Scale and centre").uncheck()
    expect(page.get_by_label("pixels")).to_be_checked()
    expect(page.locator("#answer")).not_to_have_text("7")
    page.get_by_label("shape").check()
    expect(page.get_by_label("Scale and centre")).to_be_checked()


def test_a_photo_survives_taps_strokes_and_clear(page, mnist):
    page.set_viewport_size(PHONE)
    open_picture(page, written(mnist, "7 1"))
    expect(page.locator("#answer")).to_have_text("7 1")
    seven, one = (box.bounding_box() for box in page.locator(".digit-box").all())
    page.touchscreen.tap(one["x"] - 12, one["y"] + 10)
    expect(page.locator(".verdict")).to_contain_text("1, with")
    page.mouse.move(seven["x"], seven["y"])
    page.mouse.down()
    page.mouse.move(seven["x"] + 4, seven["y"] + 4)
    page.mouse.up()
    expect(page.locator(".verdict")).to_contain_text("7, with")
    for replace in (lambda: draw(page, SEVEN), page.get_by_role("button", name="Clear").click):
        replace()
        expect(page.get_by_alt_text("Your picture")).to_be_hidden()
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#answer")).to_have_text("7 1")


def test_rows_and_marks_stand_as_written(page, mnist):
    page.set_viewport_size(PHONE)
    open_picture(page, written(mnist, "0123456789 7.5", "2027202720 -42", seed=1))
    expect(page.locator("#answer > div")).to_have_text(["0123456789 7.5", "2027202720 -42"])
    assert len({button.bounding_box()["y"] for button in page.locator("#answer button").all()}) == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.get_by_label("This is one digit").check()
    expect(page.locator("#answer")).to_have_text(re.compile(r"^\d$"))


def test_a_ruled_sheet_is_shown_as_its_table(page, recognizer, mnist):
    sheet = compose(mnist[1], np.random.default_rng(0), (4, 3), plain=True)
    grid = recognizer.read(sheet.grey).grid
    assert np.shape(grid) == (4, 3) and any(map(any, grid))
    open_picture(page, Image.fromarray(sheet.grey))
    expect(page.locator("#answer tr")).to_have_count(4)
    expect(page.locator("#answer td")).to_have_text([text for row in grid for text in row])
    last = page.locator("#answer button").last
    last.click()
    expect(page.locator(".verdict")).to_contain_text(f"{last.inner_text()}, with")


def test_an_empty_table(page):
    form = Image.new("L", (700, 500), 240)
    for row, column in np.ndindex(4, 3):
        left, top = 50 + 200 * column, 50 + 100 * row
        ImageDraw.Draw(form).rectangle((left, top, left + 202, top + 102), outline=20, width=3)
    open_picture(page, form)
    expect(page.locator("#answer td")).to_have_text([""] * 12)
    expect(page.locator("#verdict")).to_have_text("The table is empty.")
    expect(page.get_by_label("This is a 7")).to_be_disabled()


def test_a_table_of_600_digits(page):
    """The reply is made up, so that every kind of cell is in it, whatever the model reads."""
    cells = [(row, column) for row in range(1, 21) for column in range(1, 12)][11:211]
    numbers = [{"text": "19", "unsure": False, "cell": None}]
    numbers += [{"text": str(100 + n), "unsure": n == 1, "cell": c} for n, c in enumerate(cells)]
    text = "19\n" + " ".join(number["text"] for number in numbers[1:])
    digits = [{"digit": c, "box": [0, 0, 1, 1], "html": ""} for c in text if c.isdigit()]
    reply = {"pages": 1, "region": [0, 0, 9, 9], "text": text, "numbers": numbers, "digits": digits}
    reply |= {"grid": [[""] * 11] * 20, "unsure_cells": [(1, 1), (2, 2)]}
    page.route("**/api/read*", lambda route: route.fulfill(json=reply))
    page.set_viewport_size(PHONE)
    open_picture(page, Image.new("L", (9, 9)))
    expect(page.locator("#answer tr")).to_have_count(20)
    expect(page.locator("#answer tr").last.locator("td")).to_have_text(["298", "299"] + [""] * 9)
    expect(page.locator("#answer td.unsure")).to_have_text(["", "101"])
    expect(page.locator("#answer > div")).to_have_text("19")
    page.get_by_label("Digit 5: 0").press("ArrowRight")
    expect(page.locator("td.unsure .picked")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert is_in_view(page, "#teach")


def test_a_file_of_several_pages(page, mnist):
    first, second = (paint(ink_of(image)) for image in mnist[1].images[:2])
    open_picture(page, first, "TIFF", save_all=True, append_images=[second])
    expect(page.locator("#answer")).to_have_text("7")
    for typed, answer, corrected in (("2", "2", "2"), ("0", "7", "1"), ("99", "2", "2")):
        page.locator("#page").fill(typed)
        expect(page.locator("#answer")).to_have_text(answer)
        page.locator("#page").blur()
        expect(page.locator("#page")).to_have_value(corrected)


def test_a_damaged_page_is_no_dead_end(page, mnist):
    first, second = (paint(ink_of(image)).convert("L") for image in mnist[1].images[:2])
    first.save(
        file := io.BytesIO(), "TIFF", save_all=True, append_images=[second], compression="tiff_lzw"
    )
    damaged = file.getvalue()[:8] + bytes([255] * 100) + file.getvalue()[108:]
    page.set_input_files("#file", {"name": "a", "mimeType": "image/tiff", "buffer": damaged})
    expect(page.locator("#verdict")).to_contain_text("damaged")
    page.locator("#page").fill("2")
    expect(page.locator("#answer")).to_have_text("2")


def test_a_dot_can_be_drawn_under_the_bar_of_a_seven(page):
    draw(page, SEVEN)
    draw(page, ONE)
    expect(page.locator(".digit-box")).to_have_count(2)
    pad = page.locator("#pad")
    before, side = pad.evaluate("pad => pad.toDataURL()"), pad.bounding_box()["width"]
    pad.tap(position={"x": 0.5 * side, "y": 0.25 * side})  # on the bar
    assert pad.evaluate("pad => pad.toDataURL()") == before
    pad.tap(position={"x": 0.66 * side, "y": 0.77 * side})
    assert pad.evaluate("pad => pad.toDataURL()") != before


def test_a_swipe_over_a_photo_scrolls(page, mnist):
    page.set_viewport_size(PHONE)
    open_picture(page, paint(ink_of(mnist[1].images[1])))
    expect(page.locator(".voters li")).to_have_count(20)
    browser = page.context.new_cdp_session(page)
    for across, down in ((20, 0), (0, -20)):
        path = [[{"x": 100 + n * across, "y": 300 + n * down}] for n in range(8)]
        steps = ["touchStart", *["touchMove"] * 7, "touchEnd"]
        for step, points in zip(steps, [*path, []], strict=True):
            browser.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": points})
    expect(page.locator("html")).not_to_have_js_property("scrollTop", 0)
    expect(page.get_by_alt_text("Your picture")).to_be_visible()
    expect(page.locator("#answer")).to_have_text("2")


def test_what_was_said_of_one_drawing_does_not_pass_to_the_next(page, mnist):
    single, status = page.get_by_label("This is one digit"), page.locator("#teach-status")
    single.check()
    draw(page, SEVEN)
    page.get_by_label("This is a 7").click()
    expect(status).to_have_text("Stored as a 7.")
    draw(page, ONE)
    expect(status).to_be_empty()
    expect(single).to_be_checked()
    for _ in range(2):
        open_picture(page, written(mnist, "7 1"))
        expect(single).not_to_be_checked()
        expect(page.locator("#answer button")).to_have_count(2)
        single.check()


@pytest.mark.parametrize(("key", "code"), [("z", "KeyY"), ("Z", "KeyZ"), ("я", "KeyZ")])
def test_undo_by_key_with_caps_lock_and_other_keyboards(page, key, code):
    draw(page, SEVEN)
    page.dispatch_event("body", "keydown", {"key": key, "code": code, "ctrlKey": True})
    expect(page.locator("#answer")).to_be_empty()


def test_a_photo_with_no_digit_is_shown(page):
    open_picture(page, Image.new("L", (200, 200), 200))
    expect(page.locator("#verdict")).to_have_text("No digit found.")
    expect(page.get_by_alt_text("Your picture")).to_be_visible()


def test_a_moved_file_and_a_dropped_folder(page, mnist, tmp_path):
    paint(ink_of(mnist[1].images[1])).save(tmp_path / "two.png")
    page.set_input_files("#file", tmp_path / "two.png")
    expect(page.locator("#answer")).to_have_text("2")
    (tmp_path / "two.png").unlink()
    page.get_by_label("pixels").check()
    expect(page.locator("#verdict")).to_contain_text("pixels method")
    browser, data = (
        page.context.new_cdp_session(page),
        {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1},
    )
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": data})
    expect(page.locator("#problem")).to_contain_text(f"{tmp_path.name} cannot be opened")
    expect(page.locator("#answer")).to_have_text("2")


def test_teaching_while_a_reply_is_slow(page, server, recognizer):
    draw(page, [(0.35, 0.2), (0.28, 0.55), (0.72, 0.55)])
    held = []
    page.route("**/api/read*", lambda route: route.continue_() if held else held.append(route))
    stroke(page, [(0.6, 0.2), (0.6, 0.85)])
    expect(page.get_by_text("Reading…")).to_be_visible()
    page.get_by_label("This is a 4").click()
    expect(page.locator("#teach-status")).to_have_text("Stored as a 4.")
    held[0].continue_()
    expect(page.locator(".voters li").first).to_contain_text("taught")
    expect(page.locator("#account")).to_contain_text("Exact matches")


def test_remove_bring_back_and_relabel(page, server, browser, mnist):
    (server.folder / "7").mkdir()
    for name in "abc":
        paint(ink_of(mnist[1].images[0])).save(server.folder / f"7/{name}.jpg")
    photo, other_tab = (server.folder / "7/a.jpg").read_bytes(), browser.new_page()
    other_tab.goto(server.url)
    page.get_by_label("Remove the 7 in a.jpg").dblclick()
    expect(page.get_by_label("Bring back the 7 in a.jpg")).to_be_focused()
    expect(other_tab.get_by_role("button", name="Remove")).to_have_count(2)
    assert sorted(path.name for path in server.folder.glob("7/*")) == ["b.jpg", "c.jpg"]
    page.wait_for_timeout(600)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Remove")).to_have_count(3)
    page.get_by_label("The label of a.jpg").select_option("1")
    expect(other_tab.get_by_label("Remove the 1 in a.jpg")).to_be_visible()
    assert (server.folder / "1/a.jpg").read_bytes() == photo
    other_tab.close()


def test_on_a_phone_what_belongs_together_is_in_view(page):
    page.set_viewport_size(PHONE)
    draw(page, SEVEN)
    parts = "#paper", "#answer", "#teach", "#settings", ".tally"
    assert all(is_in_view(page, part) for part in parts)
    button = page.get_by_label("This is a 7").bounding_box()
    assert min(button["width"], button["height"]) >= 44
    page.route("**/api/examples?*", lambda route: route.fulfill(status=500, json={"error": "full"}))
    page.get_by_label("This is a 7").tap()
    expect(page.locator("#teach-status")).to_have_text("Not saved: full")
    assert is_in_view(page, "#teach-status")
    page.set_viewport_size({"width": 844, "height": 340})
    page.evaluate("scrollTo(0, 0)")
    assert all(is_in_view(page, part) for part in ("#paper", "#clear", "#answer", "#teach"))


def test_the_notebooks_canvas(page, recognizer):
    page.goto("about:blank")
    page.evaluate(
        """async (source) => {
            const url = `data:text/javascript,${encodeURIComponent(source)}`;
            const model = { set: (name, value) => { window[name] = value; }, save_changes() {} };
            (await import(url)).default.render({ model, el: document.body });
        }""",
        DrawingPad._esm,
    )
    stroke(page, SEVEN)
    page.evaluate("document.body.style.color = 'white'")
    expect(page.locator("canvas")).to_have_css("color", "rgb(0, 0, 0)")
    expect(page.get_by_text("Draw a digit here.")).to_be_visible()
    page.wait_for_timeout(400)
    widget = DrawingPad(drawing=page.wait_for_function("window.drawing").json_value())
    assert recognizer.read(widget.png).text == "7"
