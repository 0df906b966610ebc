import base64
import os

import numpy as np
import pytest
from hands import ODD_FORMS, drawing_of
from scenes import ink_of, paint

from digitknn import Recognizer, preprocess
from digitknn.datasets.taught import Examples, ExampleWriter, load_examples

# An example as format version 1 stores it: 255 in column 14, rows 4 to 23.
VERSION_1 = (
    "iVBORw0KGgoAAAANSUhEUgAAABwAAAAcCAAAAABXZoBIAAAAE3RFWHRkaWdpdGtubi1wcmVwYXJlZAAx"
    "/Vlw+gAAABhJREFUeJxjYBhw8B+Fx4RP6ajkqOTAAQDl5QEmjhK8NgAAAABJRU5ErkJggg=="
)


@pytest.mark.parametrize("name", ODD_FORMS)
def test_three_examples_teach_a_misread_form(tmp_path, recognizer, mnist, name):
    label, form = ODD_FORMS[name]
    rng = np.random.default_rng(1)
    drawings = [drawing_of(form, rng) for _ in range(50)]
    misread = [drawing for drawing in drawings if recognizer.read(drawing).text != str(label)]
    for drawing in misread[:3]:
        Examples(tmp_path).add(preprocess(drawing), label)
    taught = Recognizer(examples=tmp_path, device="cpu")
    assert len(misread) > 25
    assert np.mean([taught.read(d).text == str(label) for d in misread[3:]]) >= 0.8
    assert (taught.predict(mnist[1].images) != recognizer.predict(mnist[1].images)).sum() <= 5


def test_a_taught_drawing_is_read_as_last_taught(tmp_path, mnist):
    one = paint(ink_of(mnist[1].images[2]))
    for label in (4, 8):
        Examples(tmp_path).add(preprocess(one), label)
    (digit,) = Recognizer(examples=tmp_path).read(one).digits
    assert digit.digit == 8
    assert digit.neighbors[0][:4] == ("taught", 0, 8, 0)
    assert [path.parent.name for path in tmp_path.glob("*/*")] == ["8"]


def test_copied_pictures_work_and_strays_are_skipped(tmp_path, mnist, caplog):
    (tmp_path / "7").mkdir()
    picture = paint(ink_of(mnist[1].images[0]))
    picture.save(tmp_path / "7/mine.jpg")
    picture.save(tmp_path / "unlabelled.png")
    (tmp_path / "7/broken.png").write_text("x")
    examples = Examples(tmp_path)
    assert examples.digits().labels.tolist() == [7]
    assert len(examples.skipped) == 2 and "broken.png" in caplog.text
    assert not examples.refresh()


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def fill_the_disk(image, file):
        file.write(b"half")
        raise OSError("No space left")

    monkeypatch.setattr("digitknn.datasets.taught.save_prepared", fill_the_disk)
    with pytest.raises(OSError):
        Examples(tmp_path).add(np.ones((28, 28), np.uint8), 1)
    assert list(tmp_path.glob("1/*")) == []


def test_format_version_1_opens_unchanged(tmp_path):
    (tmp_path / "1").mkdir()
    (tmp_path / "1/a.png").write_bytes(base64.b64decode(VERSION_1))
    expected = np.zeros((28, 28), np.uint8)
    expected[4:24, 14] = 255
    np.testing.assert_array_equal(Examples(tmp_path).usable[0].image, expected)


def test_moving_an_example_never_replaces_another(tmp_path, mnist):
    for image, label in mnist[1][:2]:
        (tmp_path / str(int(label))).mkdir()
        paint(ink_of(image)).save(tmp_path / f"{label}/a.png")
    examples = Examples(tmp_path)
    examples.relabel(examples.usable[0].key, 7)
    assert sorted(path.name for path in tmp_path.glob("7/*")) == ["a-2.png", "a.png"]


def test_many_examples_are_stored_without_a_look_at_the_others(tmp_path, mnist, monkeypatch):
    digits, writer = mnist[1][:30], ExampleWriter(tmp_path)
    pairs = list(zip(digits.images.numpy(), digits.labels.tolist(), strict=True))
    with monkeypatch.context() as patch:
        for name in ("scandir", "listdir", "fsync"):
            patch.delattr(os, name)
        assert [writer.add(*pair) for pair in pairs * 2] == [True] * 30 + [False] * 30
    stored = {(example.image.tobytes(), example.label) for example in Examples(tmp_path).usable}
    assert stored == {(image.tobytes(), label) for image, label in pairs}


def test_teaching_again_mends_an_empty_file_but_brings_back_no_removed_one(tmp_path, mnist):
    seven, two = mnist[1].images[:2].numpy()
    assert ExampleWriter(tmp_path).add(seven, 7) and ExampleWriter(tmp_path).add(two, 2)
    examples = Examples(tmp_path)
    examples.remove(examples.usable[0].key)
    examples.usable[1].path.write_bytes(b"")
    assert ExampleWriter(tmp_path).add(seven, 7) and not ExampleWriter(tmp_path).add(two, 2)
    assert load_examples(tmp_path).labels.tolist() == [7]


def test_examples_are_decoded_again_only_after_a_change(tmp_path, mnist, monkeypatch, caplog):
    assert len(load_examples(tmp_path)) == 0
    for image, label in mnist[1][:3]:
        Examples(tmp_path).add(image.numpy(), int(label))
    (tmp_path / "stray.png").touch()
    first = load_examples(tmp_path)
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.delattr("digitknn.datasets.taught.load_prepared")
        assert load_examples(tmp_path).images.equal(first.images) and "stray.png" in caplog.text
    assert first.images.equal(mnist[1].images[[2, 1, 0]]) and first.labels.tolist() == [1, 2, 7]
    (tmp_path / "7").rename(tmp_path / "9")
    assert load_examples(tmp_path).labels.tolist() == [1, 2, 9]
