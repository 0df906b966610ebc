import gzip
import io
import pickle
import struct
import sys
import zipfile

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


def assert_same(digits, expected):
    torch.testing.assert_close((digits.images, digits.labels), expected)


def idx(array, code=8):
    array = np.asarray(array)
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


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
    "category and label": lambda f: f.assign(category=3)[["category", *f.columns]].to_csv(),
    "R's row names": lambda f: f.set_axis(range(1, 13)).to_csv(sep=" ", index_label=False),
    "shuffled index": lambda f: f.set_axis(range(900, 780, -10)).to_csv(header=False),
    "joined files": lambda f: "".join("\ufeff" + part.to_csv() for part in (f[:5], f[5:])),
    "old Mac lines": lambda f: f.to_csv(index=False, lineterminator="\r"),
    "empty last column": lambda f: f.to_csv(index=False, lineterminator="\n").replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", LABELLED)
def test_labelled_tables(tmp_path, frame, few, form):
    path = tmp_path / "digits.csv"
    path.write_bytes(LABELLED[form](frame).encode())
    assert_same(load_labelled(path, "train"), few)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path)),
        ("a.csv", lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False)),
        ("a.csv.gz", lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False)),
        ("a.txt", np.savetxt),
        ("a.tsv.gz", lambda path, rows: np.savetxt(path, rows, "%d", "\t")),
        ("a.npy", lambda path, rows: np.save(path, np.asfortranarray(rows))),
        ("a.npz", lambda path, rows: np.savez(path, rows)),
        ("a.csv.zip", lambda path, rows: pd.DataFrame(rows).to_csv(path)),
        ("a.parquet", lambda path, rows: pd.DataFrame(rows).add_prefix("p").to_parquet(path)),
        ("a.parquet", lambda path, rows: pd.DataFrame({"x": list(rows)}).to_parquet(path)),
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
        (lambda f: f.to_csv(index=False, header=False)[2:].encode(), "line 1 has 784 values"),
        (lambda f: f.iloc[:, 1:].to_csv(index=False, header=False)[2:].encode(), "line 1 has 783"),
        (lambda f: b"7,0,0\n" + f.to_csv(index=False, header=False).encode(), "line 1 has 3"),
        (lambda f: (f[:5].to_csv() + "More\n" + f[5:].to_csv()).encode(), "line 7 is a note"),
        (lambda f: (f / 80).assign(label=f.label).to_csv().encode(), "up to 3.1"),
        (lambda f: (f // 16).to_csv().encode(), "up to 15"),
        (
            lambda f: f.rename(columns={"label": "y"}).assign(digit=1).to_csv().encode(),
            "'y' or 'digit'",
        ),
        (lambda f: b"\n<!DOCTYPE html><html>Not found", "an HTML page"),
        (lambda f: gzip.compress(b"<html>Not found"), "an HTML page"),
        (lambda f: pickle.dumps(f), "pickle"),
        (lambda f: b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (lambda f: zipped({"xl/workbook.xml": ""}), "Excel"),
        (lambda f: zipped({"7/a.png": ""}), "unpack it"),
        (lambda f: zipped({"a.csv": f.to_csv()})[:-30], "damaged"),
        (
            lambda f: zipped({"a.csv": f.to_csv(), "b.csv": f.to_csv()}),
            r"several sets \(a.csv, b.csv",
        ),
        (lambda f: zipped({"train.csv": "1," * 600, "test.csv": f.to_csv()}), "train.csv: .*600"),
        (lambda f: b"\x93NUMPY\1\0\x10\0{'descr': (((   \n", "header is damaged"),
        (lambda f: b"\0\0\x08\x03\0\0", "header is damaged"),
        (lambda f: b"PAR1 and no more", "damaged"),
        (lambda f: gzip.compress(b"1,2\n" * 5_000_000, 1)[:-99], "2 columns"),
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
        read_table(tmp_path / "a.csv", "train")


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, float])
def test_black_and_white_tables_are_scaled(tmp_path, few, dtype):
    np.save(tmp_path / "a.npy", (few[0] > 127).numpy().astype(dtype))
    assert torch.equal(read_table(tmp_path / "a.npy").images, (few[0] > 127).byte() * 255)


@pytest.mark.parametrize("arrange", [label_last, lambda frame: frame])
@pytest.mark.parametrize("offset", [1, 100])
def test_labels_above_9_without_a_header(tmp_path, frame, few, arrange, offset):
    arrange(frame.assign(label=frame.label + offset)).to_csv(
        tmp_path / "a.csv", index=False, header=False
    )
    assert_same(load_labelled(tmp_path / "a.csv", "test"), (few[0], few[1] + offset))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # as it is outside the tests
def test_fractions_and_large_labels_are_not_cut_to_bytes(tmp_path, frame, few):
    fractions(frame).assign(label=frame.label + 300).to_csv(tmp_path / "a.csv")
    assert_same(load_labelled(tmp_path / "a.csv", "test"), (few[0], few[1] + 300))


def test_a_long_table_in_order_of_label(tmp_path, mnist):
    digits = mnist[0][mnist[0].labels.argsort(stable=True)[3500:6500]]
    np.savetxt(tmp_path / "a.csv", np.c_[digits.images.flatten(1), digits.labels], "%d", ",")
    assert_same(load_labelled(tmp_path / "a.csv", "test"), (digits.images, digits.labels))


def write_kaggle(path, frame, images, labels):
    members = {"train.csv": frame[:8].to_csv(), "test.csv": frame[8:].to_csv()}
    others = {"sample_submission.csv": "ImageId,Label\n1,0", "__MACOSX/._train.csv": "x"}
    path.write_bytes(zipped(members | others))


def write_keras(path, frame, images, labels):
    with path.open("wb") as file:
        np.savez(file, x_test=images[8:], x_train=images[:8], y_train=labels[:8], y_test=labels[8:])


def write_idx_files(path, frame, images, labels):
    members = {}
    for split, rows in (("train", slice(8)), ("t10k", slice(8, 12))):
        members[f"raw/{split}-images-idx3-ubyte.gz"] = gzip.compress(idx(images[rows]))
        members[f"raw/{split}-labels-idx1-ubyte"] = idx(labels[rows].byte())
    path.write_bytes(zipped(members))


@pytest.mark.parametrize("write", [write_kaggle, write_keras, write_idx_files])
def test_an_archive_of_two_sets(tmp_path, frame, few, write):
    write(tmp_path / "a", frame, *few)
    assert_same(load_labelled(tmp_path / "a", "train"), (few[0][:8], few[1][:8]))
    assert_same(load_labelled(tmp_path / "a", "test"), (few[0][8:], few[1][8:]))
    with pytest.raises(InputError, match=r"several sets .*train"):
        read_table(tmp_path / "a")


@pytest.mark.parametrize(
    ("images", "labels"),
    [("x_{}", "y_{}"), ("{}X", "{}Y"), ("{}/images", "{}/labels"), ("images/{}", "labels/{}")],
)
def test_splits_of_one_size_keep_their_own_labels(tmp_path, few, images, labels):
    rows = {"val": slice(4), "test": slice(4, 8), "train": slice(8, 12)}
    arrays = {images.format(split): few[0][rows[split]] for split in rows}
    arrays |= {labels.format(split): few[1][rows[split]] for split in rows}
    np.savez(tmp_path / "a.npz", **arrays)
    for split in ("train", "test"):
        expected = few[0][rows[split]], few[1][rows[split]]
        assert_same(load_labelled(tmp_path / "a.npz", split), expected)
    del arrays[labels.format("test")], arrays[labels.format("val")]
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match="no labels"):
        load_labelled(tmp_path / "a.npz", "test")


@pytest.mark.parametrize("name", ["ids", "index", "digit_ids", "writers", "key", "year", "arr_1"])
def test_other_arrays_are_not_taken_for_labels(tmp_path, few, name):
    others = {"images": few[0], name: np.arange(12)}
    np.savez(tmp_path / "a.npz", **others)
    with pytest.raises(InputError, match=f"no labels, only {name}.npy"):
        load_labelled(tmp_path / "a.npz", "test")
    assert torch.equal(read_table(tmp_path / "a.npz").images, few[0])
    for labels in ("labels", "y", "class_ids", "digits"):
        np.savez(tmp_path / "a.npz", **others, **{labels: few[1]})
        assert_same(load_labelled(tmp_path / "a.npz", "test"), few)


@pytest.mark.parametrize("column", ["label", "pixel400"])
def test_a_bad_value_is_named_by_its_place_in_the_file(tmp_path, frame, monkeypatch, column):
    monkeypatch.setattr("digitknn.datasets.spreadsheet.LINES_PER_BLOCK", 4)
    table = frame.astype(str)
    table.loc[9, column] = "1O"
    (tmp_path / "a.csv").write_text("Mine\n\n" + table.to_csv(sep=";"))
    place = f"line 13, column {list(frame).index(column) + 2}"
    with pytest.raises(InputError, match=f"{place}: '1O' is not a number"):
        read_table(tmp_path / "a.csv", "test")


def test_an_archive_of_one_set_whatever_its_name(tmp_path, frame, few):
    (tmp_path / "a.zip").write_bytes(zipped({"test": frame.to_csv(), "README.txt": "Mine"}))
    np.savez(tmp_path / "a.npz", few[0], np.eye(10)[few[1]])
    for name in ("a.zip", "a.npz"):
        assert_same(load_labelled(tmp_path / name, "train"), few)


def test_hugging_faces_parquet(tmp_path, few, monkeypatch):
    def cell(image):
        Image.fromarray(image.numpy()).save(png := io.BytesIO(), "PNG")
        return {"bytes": png.getvalue(), "path": None}

    pd.DataFrame({"image": map(cell, few[0]), "label": few[1]}).to_parquet(tmp_path / "a")
    assert_same(load_labelled(tmp_path / "a", "train"), few)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="needs pyarrow"):
        read_table(tmp_path / "a")


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}] * 784))
    with pytest.raises(InputError, match="more than numbers"):
        read_table(tmp_path / "a.npy")


def test_an_idx_pair(tmp_path, few):
    (tmp_path / "my-images-idx3-ubyte").write_bytes(idx(few[0]))
    with pytest.raises(InputError, match="beside it"):
        load_labelled(tmp_path / "my-images-idx3-ubyte", "train")
    (tmp_path / "my-labels-idx1-ubyte").write_bytes(idx(few[1].byte()))
    assert_same(load_labelled(tmp_path / "my-images-idx3-ubyte", "train"), few)


def test_a_folder_of_pictures(tmp_path, few, recognizer):
    for number, (image, label) in enumerate(zip(*few, strict=True)):
        (tmp_path / str(int(label))).mkdir(exist_ok=True)
        Image.fromarray(255 - image.numpy()).save(tmp_path / f"{label}/{number}.png")
    (tmp_path / "7/notes.txt").write_text("mine")
    (tmp_path / "7/damaged.png").write_bytes(b"\x89PNG")
    (tmp_path / "7/.DS_Store").write_text("")
    (tmp_path / "9").rename(tmp_path / ".elsewhere")
    (tmp_path / "9").symlink_to(tmp_path / ".elsewhere")
    (tmp_path / "7/loop").symlink_to(tmp_path)
    digits = load_labelled(tmp_path, "train")
    assert len(digits.source.skipped) == 1 and "damaged.png" in digits.source.skipped[0]
    assert recognizer.predict(digits).tolist() == digits.labels.tolist() == sorted(few[1].tolist())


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
        assert_same(split, few)
