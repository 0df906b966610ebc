"""Pictures as people really save them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from scenes import ink_of, paint

from digitknn import InputError, preprocess

TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation: Pillow's way to undo it


@pytest.fixture(scope="module")
def ink(mnist):
    return ink_of(mnist[1].images[1], (300, 220), 150, (120, 20))  # a 2


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def in_alpha(ink, *colour):
    layers = [np.full(ink.shape, value) for value in colour]
    return Image.fromarray(np.dstack([*layers, ink * 255]).astype(np.uint8))


FORMS = {
    **{
        form: lambda i, form=form: saved(paint(i), form)
        for form in ("PNG", "JPEG", "AVIF", "WEBP", "GIF", "BMP", "TIFF")
    },
    "black in alpha": lambda i: saved(in_alpha(i, 0, 0, 0), "PNG"),
    "white in alpha": lambda i: saved(in_alpha(i, 255, 255, 255), "PNG"),
    "grey and alpha": lambda i: saved(in_alpha(i, 0), "PNG"),
    "transparent margin": lambda i: saved(
        paint(i).convert("RGBA").crop((-30, -30, 330, 250)), "PNG"
    ),
    "transparent palette": lambda i: saved(in_alpha(i, 0, 0, 90).quantize(), "PNG"),
    "16-bit": lambda i: saved(Image.fromarray((60000 - 50000 * i).astype(np.uint16)), "PNG"),
    "float": lambda i: saved(Image.fromarray((1 - i).astype(np.float32)), "TIFF"),
    "one bit": lambda i: saved(Image.fromarray(i < 0.5), "TIFF", compression="group4"),
    "CMYK": lambda i: saved(paint(i).convert("CMYK"), "JPEG"),
    "poor JPEG": lambda i: saved(paint(i), "JPEG", quality=8),
    "array": lambda i: i,
    "tensor": lambda i: torch.from_numpy(np.array(paint(i))).permute(2, 0, 1) / 255,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_digit(recognizer, ink, form):
    picture = FORMS[form](ink)
    assert recognizer.read(picture).text == "2"
    assert np.abs(preprocess(picture) - preprocess(paint(ink)).astype(int)).mean() < 10


@pytest.mark.parametrize("shade", [0, 255])
@pytest.mark.parametrize("column", [50, 51])
def test_a_hairline_in_alpha(recognizer, shade, column):
    ink = np.zeros((100, 100))
    ink[20:80, column] = 1
    assert recognizer.read(saved(in_alpha(ink, shade), "PNG")).text == "1"


def test_heic(recognizer):
    assert recognizer.read(Path(__file__).with_name("two.heic")).text == "2"


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", TURNS)
def test_exif_rotation(recognizer, ink, form, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = saved(paint(ink).transpose(TURNS[orientation]), form, exif=exif)
    (digit,) = recognizer.read(stored).digits
    assert digit.digit == 2
    assert digit.box == pytest.approx(recognizer.read(paint(ink)).digits[0].box, abs=2)


def test_boxes_in_a_large_turned_photo(recognizer, mnist):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    page = paint(ink_of(mnist[1].images[1], (1800, 2400), 56, (1500, 300)))
    (digit,) = recognizer.read(saved(page.transpose(TURNS[6]), "JPEG", exif=exif)).digits
    left, top, right, bottom = digit.box
    assert digit.digit == 2 and 1500 < left < right < 1556 and 300 < top < bottom < 356


def png_claiming(width, height):
    data = saved(Image.new("L", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda i: b"", "empty"),
        (lambda i: b"<html>404</html>", "an HTML page"),
        (lambda i: saved(paint(i), "EPS"), "PostScript"),
        (lambda i: saved(paint(i), "PNG")[:500], "cut short"),
        (lambda i: png_claiming(20_000, 20_000), "the limit is 250,000,000"),
        (lambda i: "absent.png", "No such file"),
        (lambda i: i * np.nan, "NaN"),
        (lambda i: i[0], "must be numbers of shape"),
    ],
)
def test_bad_pictures(ink, make, cause):
    with pytest.raises(InputError, match=cause):
        preprocess(make(ink))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_turned_grey_tiff_by_path(recognizer, ink, tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    paint(ink).convert("L").transpose(TURNS[orientation]).save(tmp_path / "a.tif", exif=exif)
    assert recognizer.read(tmp_path / "a.tif").text == "2"


@pytest.mark.parametrize("form", ["TIFF", "PDF"])
def test_every_page(recognizer, mnist, form):
    first, *rest = (paint(ink_of(image)) for image in mnist[1].images[:3])
    file = saved(first, form, save_all=True, append_images=rest, resolution=150)
    assert [recognizer.read(file, page=page).text for page in (1, 2, 3)] == ["7", "2", "1"]
    with pytest.raises(InputError, match="has 3 pages"):
        recognizer.read(file)
    with pytest.raises(InputError, match="no page 4"):
        recognizer.read(file, page=4)


def test_too_many_pages():
    page = Image.new("1", (8, 8))
    with pytest.raises(InputError, match="limit of 1,000 pages"):
        preprocess(saved(page, "TIFF", save_all=True, append_images=[page] * 1000), page=1)


def test_a_depth_map_is_no_page(recognizer, ink):
    photo = saved(paint(ink), "MPO", save_all=True, append_images=[Image.new("RGB", (60, 44))])
    assert recognizer.read(photo).text == "2"


def test_several_pictures_are_refused(recognizer, mnist):
    a, b = mnist[1].images[:2].numpy()
    for pictures in ([a, b], np.stack([a, b]), ["a.png", "b.png"]):
        with pytest.raises(InputError, match="one picture at a time"):
            recognizer.read(pictures)


def test_a_tiffs_thumbnail_is_no_page(recognizer, ink):
    thumbnail = Image.new("RGB", (30, 22))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    scan = saved(paint(ink), "TIFF", save_all=True, append_images=[thumbnail])
    assert recognizer.read(scan).text == "2"
