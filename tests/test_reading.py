"""From pictures to text."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from scenes import BLANKS, SCENES, ink_of, paint
from scipy import ndimage

from digitknn import InputError, Recognizer, preprocess


@pytest.fixture(scope="module")
def digits(mnist):
    """One test image of each digit."""
    test = mnist[1]
    return [test.images[test.labels == digit][1].numpy() for digit in range(10)]


def page_of(digits, rows):
    placed = [
        ink_of(digits[int(digit)], (520, 330), 84, (10 + 70 * x, 20 + 95 * y + 3 * x))
        for y, row in enumerate(rows)
        for x, digit in enumerate(row)
    ]
    return paint(np.max(placed, axis=0))


def strokes(*paths):
    picture = Image.new("L", (280, 280), 255)
    for path in paths:
        ImageDraw.Draw(picture).line(path, 0, 10, joint="curve")
    return picture


@pytest.mark.parametrize("scene", SCENES)
def test_scenes(recognizer, digits, scene):
    assert [recognizer.read(SCENES[scene](digits[d])).text for d in (2, 3, 5, 7)] == list("2357")


@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_picture_is_never_a_guess(recognizer, blank):
    with pytest.raises(InputError, match="no digit found"):
        recognizer.read(BLANKS[blank]())


def test_mnists_own_scaling_and_centring(digits):
    for digit in digits:
        image = preprocess(paint(ink_of(digit, (400, 300), 150, (220, 10))))
        rows, columns = ndimage.find_objects((image > 0) * 1)[0]
        assert (image.dtype, image.shape, image.max()) == (np.uint8, (28, 28), 255)
        assert max(rows.stop - rows.start, columns.stop - columns.start) == 20
        assert all(13.5 < middle <= 14.5 for middle in ndimage.center_of_mass(image))


def test_enlarged_and_moved_digits_lose_little(recognizer, mnist):
    rng, images, labels = np.random.default_rng(0), mnist[1].images[:1000], mnist[1].labels[:1000]
    wrong = 0
    for image, label in zip(images, labels.tolist(), strict=True):
        height, png = int(rng.integers(56, 112)), io.BytesIO()
        corner = tuple(rng.integers(0, 128 - height, 2))
        paint(ink_of(image, (128, 128), height, corner)).convert("L").save(png, "PNG")
        wrong += recognizer.read(png.getvalue()).text != str(label)
    # Resampling blurs a digit, and synthetic European forms outvote some American ones.
    assert wrong <= (recognizer.predict(images) != labels).sum() + 7


def test_rows_come_in_reading_order_with_boxes(recognizer, digits):
    reading = recognizer.read(page_of(digits, ["2027", "3141592", "86"]))
    assert reading.text == "2027\n3141592\n86"
    left, top, right, bottom = reading.digits[1].box
    assert 80 < left < right < 164 and 23 < top < bottom < 107


def test_digits_that_touch(recognizer):
    zero = [(150 + 35 * np.cos(t), 140 + 60 * np.sin(t)) for t in np.linspace(0, 6.4, 40)]
    two = [(35, 100), (55, 80), (85, 85), (92, 115), (35, 195), (135, 195)]
    page = strokes(two, zero)
    assert ndimage.label(np.asarray(page) < 128)[1] == 1
    assert recognizer.read(page).text == "20"


def test_single_means_one(recognizer, digits):
    assert len(recognizer.read(page_of(digits, ["20"]), single=True).digits) == 1


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        (
            "5",
            [
                [(105, 75), (100, 130), (150, 125), (175, 165), (150, 210), (95, 205)],
                [(122, 62), (195, 55)],
            ],
        ),
        ("4", [[(115, 50), (85, 150), (150, 150)], [(168, 60), (168, 230)]]),
        ("1", [[(70, 150), (160, 50), (160, 230)]]),
        ("1", [[(100, 95), (140, 50), (140, 225)], [(90, 225), (190, 225)]]),
        ("7", [[(80, 55), (190, 55), (135, 230)], [(105, 145), (215, 145)]]),
        (
            "9",
            [
                [
                    (180, 70),
                    (140, 45),
                    (100, 70),
                    (105, 115),
                    (150, 125),
                    (180, 90),
                    (182, 190),
                    (145, 230),
                    (95, 210),
                ]
            ],
        ),
    ],
)
def test_separate_strokes_and_european_forms(recognizer, text, paths):
    assert recognizer.read(strokes(*paths)).text == text


def test_drawn_references_serve_only_read(recognizer, mnist):
    one = strokes([(60, 170), (160, 50), (160, 230)])
    own = Recognizer(references=mnist[0][:900])

    def origins(reading):
        return {neighbor.origin for neighbor in reading.digits[0].neighbors}

    assert "drawn" in origins(recognizer.read(one))
    assert origins(next(recognizer.read_prepared(preprocess(one)))) == {"train"}
    assert origins(own.read(one)) == {"train"}


def test_scribbles_and_letters_are_mostly_unsure(recognizer):
    rng = np.random.default_rng(0)
    pictures = [
        strokes([tuple(p) for p in rng.integers(40, 240, (8, 2)).tolist()]) for _ in range(10)
    ]
    for letter in "AEHKMNRWXm":
        pictures.append(Image.new("L", (280, 280), 255))
        ImageDraw.Draw(pictures[-1]).text((50, 30), letter, font=ImageFont.load_default(170))
    assert sum(recognizer.read(picture).unsure for picture in pictures) >= 15


def test_a_vote_can_be_checked_by_hand(recognizer, mnist):
    images = mnist[1].images[:300]
    readings = list(recognizer.read_prepared(images))
    assert [int(reading.text) for reading in readings] == recognizer.predict(images).tolist()
    for (digit,) in (reading.digits for reading in readings):
        weights = torch.tensor([n.weight for n in digit.neighbors])
        agree = torch.tensor([n.label == digit.digit for n in digit.neighbors])
        assert digit.share == pytest.approx(float(weights[agree].sum() / weights.sum()))
        assert all(mnist[0].labels[n.index] == n.label for n in digit.neighbors)
