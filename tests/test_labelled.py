"""Labelled images, however people hold them."""

import numpy as np
import pandas as pd
import pytest
import torch
from hands import drawing_of
from PIL import Image
from scenes import ink_of, paint
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
)
from torchvision import datasets, transforms

from digitknn import InputError, Recognizer
from digitknn.datasets.labelled import as_labelled
from digitknn.evaluation import errors_by_k, evaluate


@pytest.fixture(scope="module")
def few(mnist):
    return mnist[0][:50]


class Pictures(Dataset):
    def __init__(self, digits, *steps):
        self.digits, self.transform = digits, transforms.Compose(steps)

    def __len__(self):
        return len(self.digits)

    def __getitem__(self, n):
        image, label = self.digits[n]
        return self.transform(Image.fromarray(image.numpy())), int(label)


class Stream(IterableDataset):
    def __init__(self, digits):
        self.digits = digits

    def __iter__(self):
        return ({"image": image, "label": label} for image, label in self.digits)


def test_a_set_is_a_torch_dataset(mnist):
    train = mnist[0]
    assert (len(train), len(train[:600]), len(train[train.labels == 7])) == (60_000, 600, 6265)
    assert (
        train[0][0].shape == (28, 28)
        and train[0][1] == 5
        and train[[2, 1]].labels.tolist() == [4, 0]
    )
    images, labels = next(iter(DataLoader(train, batch_size=32)))
    assert torch.equal(images, train.images[:32]) and torch.equal(labels, train.labels[:32])
    assert len(Recognizer("pixels", references=train[:600]).train) == 600


def standardised(digits, mean, deviation):
    return Pictures(digits, transforms.ToTensor(), transforms.Normalize(mean, deviation))


def mixed(digits):
    """Parts on five scales. The first two have the same paper, -1, but not the same peak."""
    return ConcatDataset(
        [
            standardised(digits[:10], 0.5, 0.5),
            standardised(digits[10:20], 0.25, 0.25),
            standardised(digits[20:30], 0.13, 0.3) + Pictures(digits[30:40], transforms.ToTensor()),
            digits[40:],
        ]
    )


FORMS = {
    "pair": lambda d: (d.images.numpy(), d.labels.tolist()),
    "OpenML's": lambda d: (
        pd.DataFrame(d.images.flatten(1).numpy()),
        pd.Series(d.labels).astype(str),
    ),
    "list of items": list,
    "TensorDataset": lambda d: TensorDataset(d.images[:, None] / 255, d.labels),
    "Subset": lambda d: Subset(d, range(50)),
    "PIL images": Pictures,
    "standardised": lambda d: Pictures(d, transforms.ToTensor(), transforms.Normalize(0.13, 0.3)),
    "three channels": lambda d: Pictures(d, transforms.Grayscale(3), transforms.ToTensor()),
    "DataLoader": lambda d: DataLoader(Pictures(d), batch_size=16, drop_last=True),
    "ConcatDataset": mixed,
    "Subset of one": lambda d: Subset(mixed(d[::-1]), range(49, -1, -1)),
    "DataLoader of one": lambda d: DataLoader(mixed(d), batch_size=16),
    "list of mixed items": lambda d: [*standardised(d[:20], 0.5, 0.5), *list(mixed(d))[20:]],
    "stream": Stream,
    "stream in batches": lambda d: DataLoader(Stream(d), batch_size=16),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_set(few, form):
    digits = as_labelled(FORMS[form](few), "train")
    assert torch.equal(digits.images, few.images) and torch.equal(digits.labels, few.labels)


def test_an_image_folder_keeps_its_folders_labels(tmp_path, mnist, recognizer):
    for image, label in mnist[1][:2]:
        (tmp_path / str(int(label))).mkdir()
        paint(ink_of(image)).save(tmp_path / f"{label}/a.png")
    for held in (tmp_path, str(tmp_path), datasets.ImageFolder(tmp_path)):
        result = evaluate(recognizer, held)
        assert (result.labels, result.errors) == ([2, 7], 0)
    assert errors_by_k(recognizer, tmp_path) == [0] * 20


def test_joined_image_folders_each_keep_their_labels(tmp_path, mnist):
    for part, (image, label) in zip("aabb", mnist[1][:4], strict=True):
        (tmp_path / f"{part}/{label}").mkdir(parents=True)
        paint(ink_of(image)).save(tmp_path / f"{part}/{label}/a.png")
    joined = datasets.ImageFolder(tmp_path / "a") + datasets.ImageFolder(tmp_path / "b")
    assert as_labelled(joined, "test").labels.tolist() == [2, 7, 0, 1]


def test_a_part_on_no_known_scale_is_refused(few):
    with pytest.raises(InputError, match="values up to 4"):
        as_labelled(few[:25] + standardised(few[25:], 0, 0.25), "train")


def test_a_folder_is_scored_as_read_would_read_it(tmp_path, recognizer):
    (tmp_path / "5").mkdir()
    one = drawing_of(["0 7, 2.5 3.5, 5 0", "5 0, 5 5, 5 10"], np.random.default_rng(0))
    (tmp_path / "5/a.png").write_bytes(one)
    (mistake,) = evaluate(recognizer, tmp_path).mistakes
    assert (mistake.source, mistake.row) == (str(tmp_path / "5/a.png"), None)
    assert "drawn" in {voter.origin for voter in mistake.answer.neighbors}


@pytest.mark.parametrize(
    "make",
    [
        lambda d: d.images,
        lambda d: 600,
        lambda d: {"a": 1},
        lambda d: (d, d),
        lambda d: (d.images, d.labels[:3]),
        lambda d: (d.images, None),
        lambda d: (d.images, ["seven"] * 50),
        lambda d: d[:0],
        lambda d: TensorDataset(d.images),
        lambda d: Dataset(),
        lambda d: "absent.csv",
    ],
)
def test_anything_else_is_refused(few, recognizer, make):
    with pytest.raises(InputError):
        Recognizer(references=make(few))
    for score in (evaluate, errors_by_k):
        with pytest.raises(InputError):
            score(recognizer, make(few))


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda x: x.mT, "transposed"), (lambda x: 255 - x, "dark on light")]
)
def test_a_file_stored_another_way(tmp_path, mnist, recognizer, change, cause):
    for name, digits in (("train", mnist[0][:1000]), ("test", mnist[1][:30])):
        np.savez(tmp_path / name, change(digits.images), digits.labels)
    with pytest.raises(InputError, match=cause):
        evaluate(recognizer, tmp_path / "test.npz")
    alike = Recognizer("pixels", k=3, references=tmp_path / "train.npz")
    assert evaluate(alike, tmp_path / "test.npz").accuracy > 0.7
    with pytest.raises(InputError, match="beside the references"):
        evaluate(alike, mnist[1][:30])


def test_mistakes_name_their_source(tmp_path, mnist, recognizer):
    np.savez(tmp_path / "a.npz", mnist[1].images[:3], [7, 9, 1])
    result = evaluate(recognizer, tmp_path / "a.npz")
    (mistake,), (record,) = result.mistakes, result.to_json()["mistakes"]
    assert (mistake.number, mistake.truth, mistake.answer.digit, mistake.row) == (1, 9, 2, 2)
    assert (record["source"], record["row"], record["answer"]) == (str(tmp_path / "a.npz"), 2, 2)
    assert (result.confusion[9, 2], result.confusion[2, 9]) == (1, 0)
    assert (result.per_digit[9]["recall"], result.per_digit[2]["precision"]) == (0, 0)
    assert (result.unsure, result.sure_errors) == (0, 1)
