"""Pictures as people really save them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, TiffImagePlugin
from scenes import ink_of, paint

from digitknn import InputError, preprocess
from digitknn.preprocessing.decode import decode
from digitknn.preprocessing.pages import HAS_AVIF, count_pages

TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF orientation: Pillow's way to undo it


@pytest.fixture(scope="module")
def ink(mnist):
    return ink_of(mnist[1].images[1], (300, 220), 150, (120, 20))  # a 2


def saved(image, form, **options):
    if form == "AVIF" and not HAS_AVIF:
        pytest.skip("AVIF needs Pillow 11.3")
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


def test_an_avif_with_an_older_pillow(monkeypatch):
    monkeypatch.setattr("digitknn.preprocessing.pages.HAS_AVIF", False)
    with pytest.raises(InputError, match=r"needs Pillow 11\.3"):
        decode(b"\0\0\0\x20ftypavif" + bytes(100))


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
    with TiffImagePlugin.AppendingTiffWriter(scan := io.BytesIO()) as writer:
        for frame, subfile_type in ((Image.new("RGB", (30, 22)), 1), (paint(ink), 0)):
            frame.save(writer, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: subfile_type})
            writer.newFrame()
        file = scan.getvalue()
    assert recognizer.read(file).text == "2"


def numbered_tiff(count, mode="L", **options):
    """Page n is n pixels wide, and has a white dot in its corner."""
    first, *rest = (Image.new(mode, (width, 2)) for width in range(1, count + 1))
    for page in (first, *rest):
        page.putpixel((0, 0), 255)
    return saved(first, "TIFF", save_all=True, append_images=rest, **options)


@pytest.mark.parametrize("as_path", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "group4", "mode": "1"}, {"mode": "I;16B"}, {"big_tiff": True}]
)
def test_a_tiffs_work_grows_only_with_its_pages(tmp_path, monkeypatch, as_path, options):
    file = numbered_tiff(60, **options)
    if as_path:
        (tmp_path / "a.tif").write_bytes(file)
        file = tmp_path / "a.tif"
    loads, load = [], TiffImagePlugin.ImageFileDirectory_v2.load
    monkeypatch.setattr(
        TiffImagePlugin.ImageFileDirectory_v2,
        "load",
        lambda self, stream: loads.append(stream.tell()) or load(self, stream),
    )
    for page in range(1, 61):
        assert count_pages(file) == 60
        values = decode(file, page).values
        assert values.shape == (2, page, 1) and values.sum() == values[0, 0, 0] == 255
    assert len(loads) < 15 * 60  # walking to each page would take over 60 a page


def test_a_tiff_that_was_written_again(tmp_path):
    for count in (3, 5):
        (tmp_path / "a.tif").write_bytes(numbered_tiff(count))
        assert (
            count_pages(tmp_path / "a.tif") == decode(tmp_path / "a.tif", count).region[2] == count
        )


def with_resolution(picture, form, across, down, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if form in ("WEBP", "AVIF"):  # they have no field of their own for it
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = across, down
    return saved(picture, form, dpi=(across, down), exif=exif)


@pytest.mark.parametrize(
    ("form", "orientation"),
    [("BMP", 1), *((f, o) for f in ("TIFF", "PNG", "JPEG", "WEBP", "AVIF") for o in (1, 6))],
)
@pytest.mark.parametrize("size", [(300, 110), (100, 220)])
def test_pixels_that_are_not_square(ink, form, orientation, size):
    square = paint(ink).convert("L")
    stored, dpi = square.resize(size), (size[0] * 220 // 300, size[1])
    if orientation == 6:
        stored, dpi = stored.transpose(TURNS[6]), dpi[::-1]
    file = with_resolution(stored, form, *dpi, orientation)
    right_half = (size[0] // 2, 0, *size)
    for region, expected in ((None, square), (right_half, square.crop((150, 0, 300, 220)))):
        values, shown = decode(file, region=region)
        assert shown == (region or (0, 0, *size))
        assert values.shape[1::-1] == pytest.approx(expected.size, abs=2)
        seen = Image.fromarray(values[..., 0]).resize(expected.size)
        assert np.abs(np.asarray(seen, int) - expected).mean() < 3


def test_a_faxs_boxes_are_in_its_own_pixels(recognizer, ink):
    fax = Image.fromarray(ink < 0.5).resize((300, 106))
    (digit,) = recognizer.read(saved(fax, "TIFF", dpi=(204, 98), compression="group4")).digits
    box = np.array(recognizer.read(paint(ink)).digits[0].box) * [1, 98 / 204, 1, 98 / 204]
    assert digit.digit == 2 and digit.box == pytest.approx(box, abs=3)


@pytest.mark.parametrize("form", ["TIFF", "PNG", "JPEG"])
@pytest.mark.parametrize("dpi", [(72, 1), (0, 0), (300, 0), (204, 196)])
def test_a_resolution_that_changes_nothing(ink, form, dpi):
    assert decode(with_resolution(paint(ink), form, *dpi)).values.shape[:2] == ink.shape


def test_a_fax_that_its_owner_has_stretched_is_not_stretched_again():
    fax = Image.open(io.BytesIO(saved(Image.new("L", (200, 50)), "TIFF", dpi=(200, 100))))
    assert decode(fax).values.shape == decode(fax.resize((200, 100))).values.shape == (100, 200, 1)


def pdf_stream(entries, data):
    return f"<<{entries}/Length {len(data)}>>\nstream\n".encode() + data + b"\nendstream"


def pdf_of(size, content, *more, page="", catalog=""):
    """A PDF of one page. `more` are its objects from number 5 on."""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>".encode(),
        f"<</Type/Pages/Kids[3 0 R]/Count 1/MediaBox[0 0 {size[0]} {size[1]}]>>".encode(),
        f"<</Type/Page/Parent 2 0 R/Contents 4 0 R{page}>>".encode(),
        pdf_stream("", content.encode()),
        *more,
    ]
    file, table = b"%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF\n"
    return file + (table + end).encode()


ENCODERS = {
    "DCTDecode": lambda picture: saved(picture, "JPEG"),
    "JPXDecode": lambda picture: saved(picture, "JPEG2000"),
    "FlateDecode": lambda picture: zlib.compress(picture.tobytes()),
}


def scanned(ink, size=(144, 105.6), encoding="FlateDecode", change=lambda data: data):
    picture = paint(ink).convert("L")
    entries = f"/Subtype/Image/Width {picture.width}/Height {picture.height}/Filter/{encoding}"
    scan = pdf_stream(
        entries + "/ColorSpace/DeviceGray/BitsPerComponent 8", change(ENCODERS[encoding](picture))
    )
    content = f"{size[0]} 0 0 {size[1]} 0 0 cm /Scan Do"
    return pdf_of(size, content, scan, page="/Resources<</XObject<</Scan 5 0 R>>>>")


@pytest.mark.parametrize("encoding", ENCODERS)
def test_a_scan_cut_short_inside_a_pdf(recognizer, ink, encoding):
    for change in (lambda data: data, lambda data: data + b"\0more\n"):
        assert recognizer.read(scanned(ink, encoding=encoding, change=change)).text == "2"
    with pytest.raises(InputError, match="in the PDF is damaged or cut short"):
        decode(scanned(ink, encoding=encoding, change=lambda data: data[: len(data) * 3 // 4]))


def test_a_whole_scan_that_was_written_carelessly(ink):
    def unfinished(data):
        packer = zlib.compressobj()
        return packer.compress(zlib.decompress(data)) + packer.flush(zlib.Z_SYNC_FLUSH)

    for change in (unfinished, lambda data: data[:-4]):  # the second lacks its checksum
        assert np.array_equal(decode(scanned(ink, change=change))[0], decode(scanned(ink))[0])


SEVEN = "0.03 w 0.3 0.8 m 0.7 0.8 l 0.45 0.2 l S"  # on a square of side 1


def test_a_pdf_that_declares_a_tiny_page(recognizer, ink):
    assert recognizer.read(scanned(ink, size=(3, 2.2))).text == "2"
    assert recognizer.read(pdf_of((2, 2), f"2 0 0 2 0 0 cm {SEVEN}")).text == "7"
    large = np.pad(ink, ((0, 880), (0, 1200)))
    assert decode(scanned(large, size=(30, 22))).region[2:] == pytest.approx((1500, 1100), abs=1)


def test_a_usual_page_is_rendered_at_300_dpi():
    assert decode(pdf_of((612, 792), "")).region[2:] == pytest.approx((2550, 3300), abs=1)


@pytest.mark.parametrize(
    "catalog", ["/AcroForm<</Fields[5 0 R]>>", "/AcroForm<</Fields[5 0 R]/XFA[]>>", ""]
)
def test_what_is_written_in_a_form_field(recognizer, catalog, capfd):
    field = b"<</Type/Annot/Subtype/Widget/FT/Sig/T(a)/F 4/Rect[20 20 100 100]/AP<</N 6 0 R>>>>"
    writing = pdf_stream("/Subtype/Form/BBox[0 0 1 1]", SEVEN.encode())
    form = pdf_of((150, 150), "", field, writing, page="/Annots[5 0 R]", catalog=catalog)
    on_the_page = decode(pdf_of((150, 150), f"80 0 0 80 20 20 cm {SEVEN}"))
    assert np.abs(decode(form).values - on_the_page.values.astype(int)).mean() < 0.1
    assert recognizer.read(form).text == "7" and capfd.readouterr().err == ""


def test_what_is_typed_in_a_form_field(recognizer):
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(35)/F 4/Rect[20 20 120 80]>>"
    catalog = "/AcroForm<</Fields[5 0 R]/DA(/Helv 40 Tf 0 g)>>"
    form = pdf_of((150, 100), "", field, page="/Annots[5 0 R]", catalog=catalog)
    assert recognizer.read(form).text == "35"


def test_a_form_that_only_adobe_can_show():
    with pytest.raises(InputError, match="XFA form"):
        decode(pdf_of((150, 150), "", catalog="/NeedsRendering true/AcroForm<</XFA[]>>"))
