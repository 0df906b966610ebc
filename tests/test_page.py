"""The page, in real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from scenes import ink_of, paint
from serving import Server

from digitknn.web.widget import DrawingPad

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
SEVEN = [(0.3, 0.25), (0.7, 0.25), (0.45, 0.8)]
ONE = [(0.87, 0.25), (0.86, 0.8)]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("DIGITKNN_REQUIRE_BROWSER") else pytest.skip
        stop("the page's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("examples")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    page, errors = browser.new_page(has_touch=True, device_scale_factor=2), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.url)
    yield page
    page.close()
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
    expect(page.locator("#neighbors li")).to_have_count(20)
    page.get_by_label("Neighbours, k").press("ArrowLeft")
    expect(page.locator("#neighbors li")).to_have_count(19)
    page.get_by_label("pixels").check()
    expect(page.locator("#verdict")).to_contain_text("pixels method")
    page.get_by_label("Scale and centre").uncheck()
    expect(page.get_by_label("This is a 7")).to_be_disabled()


def test_several_digits_undo_and_clear(page):
    draw(page, SEVEN)
    draw(page, ONE)
    expect(page.locator("#answer")).to_have_text("71")
    expect(page.locator("#boxes div")).to_have_count(2)
    box = page.locator("#boxes div").last.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#neighbors li b").first).to_have_text("1")
    page.get_by_label("Digit 1: 7").press("Enter")
    expect(page.locator("#neighbors li b").first).to_have_text("7")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#answer")).to_have_text("7")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#neighbors li")).to_have_count(0)


def test_a_scribble_looks_unsure(page):
    draw(page, [(0.2, 0.8), (0.3, 0.2), (0.5, 0.7), (0.7, 0.2), (0.8, 0.8), (0.1, 0.5), (0.9, 0.4)])
    expect(page.locator("#answer")).to_have_class("unsure")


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
        expect(page.locator("#neighbors li").first).to_contain_text("taught")
        page.get_by_role("button", name="Remove").click()
        expect(page.locator("#answer")).to_have_text("7")
    assert list(tmp_path.glob("4/*")) == []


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
    page.wait_for_timeout(400)
    widget = DrawingPad(drawing=page.wait_for_function("window.drawing").json_value())
    assert recognizer.read(widget.png).text == "7"
