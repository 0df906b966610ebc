import numpy as np
import pytest
import torch

from digitknn import Recognizer, shape
from digitknn._utils.cache import KEPT_PER_NAME, cached, key_of_files

CONTENT = np.arange(200, dtype=np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DIGITKNN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_is_made_once():
    cached("a", "1", CONTENT.copy)
    assert (cached("a", "1", lambda: pytest.fail("made twice")) == CONTENT).all()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b"\1" + b[1:]])
def test_damage_costs_only_time(folder, damage):
    cached("a", "1", CONTENT.copy)
    path = folder / "a-1.bin"
    path.write_bytes(damage(path.read_bytes()))
    assert (cached("a", "1", CONTENT.copy) == CONTENT).all()


def test_a_file_for_another_key_is_not_believed(folder):
    cached("a", "1", lambda: CONTENT + 1)
    (folder / "a-1.bin").rename(folder / "a-2.bin")
    assert (cached("a", "2", CONTENT.copy) == CONTENT).all()


def test_an_unwritable_folder_costs_only_time(folder):
    folder.write_text("a file in the folder's place")
    assert (cached("a", "1", CONTENT.copy) == CONTENT).all()


def test_a_key_follows_each_of_its_files(tmp_path):
    paths, keys = [tmp_path / "a", tmp_path / "b"], set()
    for contents in ("11", "21", "12"):
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        keys.add(key_of_files(*paths))
    assert len(keys) == 3


def test_old_entries_go(folder):
    for key in "abcdefg":
        cached("a", key, CONTENT.copy)
    assert len(list(folder.iterdir())) == KEPT_PER_NAME


def test_features_are_keyed_by_the_data(mnist):
    for images, labels in ((split.images[:1000], split.labels[:1000]) for split in mnist):
        index = Recognizer(references=(images, labels), device="cpu").train.index
        assert torch.equal(index.references, shape.shape_features(images))
