import gzip
import struct

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from digitknn import InputError
from digitknn._utils.cache import cache_folder
from digitknn.datasets.labelled import load_labelled
from digitknn.datasets.tables import read_table
from digitknn.datasets.vision import load_dataset


@pytest.fixture(scope="module")
def few(mnist):
    return mnist[1].images[:12], mnist[1].labels[:12]


@pytest.fixture(scope="module")
def frame(few):
    frame = pd.DataFrame(few[0].flatten(1).numpy()).add_prefix("pixel")
    return pd.concat([pd.Series(few[1], name="label"), frame], axis=1)


def idx(array, code=8):
    array = np.asarray(array)
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def fractions(frame):
    return (frame / 255).assign(label=frame.label)


def label_last(frame):
    return frame[[*frame.columns[1:], "label"]]


LABELLED = {
    "kaggle": lambda f: f.to_csv(index=False),
    "pandas index": lambda f: f.to_csv(),
    "no header": lambda f: f.to_csv(index=False, header=False),
    "no header, index": lambda f: f.to_csv(header=False),
    "no header, label last": lambda f: label_last(f).to_csv(index=False, header=False),
    "numbered columns": lambda f: pd.DataFrame(f.to_numpy()).to_csv(),
    "label last": lambda f: label_last(f).to_csv(index=False),
    "sorted columns": lambda f: f[sorted(f.columns)].to_csv(index=False),
    "tabs": lambda f: f.to_csv(index=False, sep="\t"),
    "spaces": lambda f: f.to_csv(index=False, header=False, sep=" "),
    "decimal commas": lambda f: fractions(f).to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda f: fractions(f).to_csv(index=False, decimal=","),
    "all quoted": lambda f: f.to_csv(index=False, quoting=1),
    "BOM and CRLF": lambda f: "\ufeff" + f.to_csv(index=False, lineterminator="\r\n"),
    "title and blank rows": lambda f: (
        f"My digits{',' * 784}\n\n{f.to_csv(index=False)},,,\n\nThe end\n"
    ),
    "empty last column": lambda f: f.to_csv(index=False, lineterminator=",\n"),
}


@pytest.mark.parametrize("form", LABELLED)
def test_labelled_tables(tmp_path, frame, few, form):
    path = tmp_path / "digits.csv"
    path.write_bytes(LABELLED[form](frame).encode())
    torch.testing.assert_close(tuple(load_labelled(path, pytest.fail)), few)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path)),
        ("a.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False)),
        ("a.csv.gz", lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False)),
        ("a.txt", np.savetxt),
        ("a.npy", lambda path, rows: np.save(path, rows / 255)),
        ("a", lambda path, rows: path.write_bytes(idx(rows.reshape(-1, 28, 28)))),
        ("a.gz", lambda path, rows: path.write_bytes(gzip.compress(idx(rows)))),
    ],
)
def test_unlabelled_tables(tmp_path, few, name, write):
    write(tmp_path / name, few[0].flatten(1).numpy())
    images, labels = read_table(tmp_path / name)
    assert torch.equal(images, few[0]) and labels is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda f: b"", "empty"),
        (lambda f: f.iloc[:, :700].to_csv(index=False).encode(), "700 columns"),
        (lambda f: f[:0].to_csv(index=False).encode(), "no rows"),
        (lambda f: f.to_csv(index=False).encode()[:-200], "line 13 has"),
        (
            lambda f: f.to_csv(index=False).replace("\n1,0,", "\n1,,").encode(),
            "line 4, column 2: a value is missing",
        ),
        (
            lambda f: f.to_csv(index=False).replace("\n1,0,", "\n1,x,").encode(),
            "'x' is not a number",
        ),
        (lambda f: f.to_csv().encode("utf-16"), "not UTF-8"),
        (
            lambda f: f.assign(pixel783=3).to_csv(index=False, header=False).encode(),
            "first column or the last",
        ),
        (lambda f: idx(np.zeros((2, 28, 28), np.uint8))[:-1], "cut short"),
        (lambda f: gzip.compress(idx(np.zeros((2, 28, 28), np.uint8)))[:-12], "cut short"),
        (lambda f: struct.pack(">4I", 0x803, 2**31, 28, 28), "the limit"),
        (lambda f: idx(np.zeros(900, np.uint8)), "labels, not images"),
    ],
)
def test_bad_tables(tmp_path, frame, content, cause):
    (tmp_path / "a.csv").write_bytes(content(frame))
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "a.csv")


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}] * 784))
    with pytest.raises(InputError, match="more than numbers"):
        read_table(tmp_path / "a.npy")


def test_an_idx_pair(tmp_path, few):
    (tmp_path / "my-images-idx3-ubyte").write_bytes(idx(few[0]))
    with pytest.raises(InputError, match="beside it"):
        load_labelled(tmp_path / "my-images-idx3-ubyte", pytest.fail)
    (tmp_path / "my-labels-idx1-ubyte").write_bytes(idx(few[1].byte()))
    torch.testing.assert_close(
        tuple(load_labelled(tmp_path / "my-images-idx3-ubyte", pytest.fail)), few
    )


def test_a_folder_of_pictures(tmp_path, few, recognizer):
    for number, (image, label) in enumerate(zip(*few, strict=True)):
        (tmp_path / str(int(label))).mkdir(exist_ok=True)
        Image.fromarray(255 - image.numpy()).save(tmp_path / f"{label}/{number}.png")
    (tmp_path / "7/notes.txt").write_text("mine")
    (tmp_path / "7/.DS_Store").write_text("")
    skipped = []
    images, labels = load_labelled(tmp_path, lambda path, reason: skipped.append(path.name))
    assert skipped == ["notes.txt"]
    assert recognizer.predict(images).tolist() == labels.tolist() == sorted(few[1].tolist())


@pytest.fixture
def offline(monkeypatch, tmp_path):
    def refuse(*args, **kwargs):
        raise OSError("offline")

    monkeypatch.setenv("DIGITKNN_CACHE", str(tmp_path))
    monkeypatch.setattr("torchvision.datasets.mnist.download_and_extract_archive", refuse)


@pytest.mark.parametrize("name", ["FashionMNIST", "KMNIST", "QMNIST"])
def test_torchvision_sets(offline, few, name):
    with pytest.raises(InputError, match=rf"fetch http.*images.*put them in .*{name}.raw"):
        load_dataset(name)
    raw = cache_folder() / "datasets" / name / "raw"
    raw.mkdir(parents=True, exist_ok=True)
    for split in ("qmnist-train", "qmnist-test") if name == "QMNIST" else ("train", "t10k"):
        (raw / f"{split}-images-idx3-ubyte").write_bytes(idx(few[0]))
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(idx(few[1].byte()))
        with_writers = np.tile(few[1].numpy()[:, None], 8).astype(">i4")
        (raw / f"{split}-labels-idx2-int").write_bytes(idx(with_writers, code=12))
    for split in load_dataset(name):
        torch.testing.assert_close(tuple(split), few)
