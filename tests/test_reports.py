"""The report of `evaluate`, in real Chromium at a phone's size."""

import numpy as np
import pytest
from playwright.sync_api import expect

from digitknn import Recognizer
from digitknn.evaluation import evaluate
from digitknn.reports.evaluations import evaluation_report


@pytest.fixture
def show(browser):
    page = browser.new_page(has_touch=True, viewport={"width": 390, "height": 844})

    def show(html):
        page.set_content(html)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield show
    page.close()


def test_filter_by_a_cell_and_by_the_vote(show, mnist):
    result = evaluate(Recognizer("pixels"), mnist[1][:2000])
    page = show(evaluation_report([result], "train", "test"))
    shown = page.locator("article:visible")
    expect(shown).to_have_count(result.errors)
    expect(page.locator(".figures tr").last).to_have_text("9" + "".join(result.digit_figures()[9]))
    page.get_by_label("all voters agree").tap()
    unanimous = sum(mistake.answer.share == 1 for mistake in result.mistakes)
    assert 0 < unanimous < result.errors / 10 and "confident" not in page.content()
    expect(shown).to_have_count(unanimous)
    page.get_by_text("Show all").tap()
    page.get_by_label("4 read as 9").tap()
    expect(shown.locator("h4")).to_contain_text(["4 read as 9"] * result.confusion[4, 9])
    expect(shown).to_have_count(int(result.confusion[4, 9]))
    expect(shown.first.locator(".voters li")).to_have_count(20)


def test_the_matrix_has_true_labels_as_rows(show, mnist):
    images, labels = mnist[1].images[:300], mnist[1].labels[:300]
    sevens = images[labels == 7]
    result = evaluate(Recognizer("pixels"), (sevens, np.full(len(sevens), 3)))
    page = show(evaluation_report([result], "train", "test"))
    header, *rows = (row.split() for row in page.locator(".matrix tr").all_inner_texts())
    shown = {(row[0], answer): n for row in rows for answer, n in zip(header, row[1:], strict=True)}
    assert shown["7", "3"] == "·" and int(shown["3", "7"]) > 0.8 * len(sevens)


def test_sets_rows_and_skipped_files_are_named(show, mnist, tmp_path):
    labels = mnist[1].labels[:300] + 100
    np.savez(tmp_path / "<b>.npz", mnist[1].images[:300], labels)
    result = evaluate(Recognizer("pixels", references=tmp_path / "<b>.npz"))
    page = show(evaluation_report([result], "<i>mine", "mine", ["<img src=x>: no digit"]))
    expect(page.locator(".matrix tr")).to_have_count(11)
    expect(page.locator("h4").first).to_contain_text(
        f"<b>.npz, row {result.mistakes[0].number + 1}"
    )
    expect(page.get_by_text("References: <i>mine")).to_be_visible()
    expect(page.get_by_text("Skipped <img src=x>")).to_be_visible()
