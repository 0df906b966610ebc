"""Any picture -> upright colour values, in square pixels and of a workable size."""

import math
import os
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, Union

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageOps

from digitknn._utils.constants import SIDE
from digitknn.errors import InputError
from digitknn.preprocessing.pages import File, as_input_error, choose_page, open_page

if TYPE_CHECKING:
    from torch import Tensor

Picture = Union[File, Image.Image, ArrayLike, "Tensor"]
Box = tuple[int, int, int, int]  # left, top, right, bottom

MAX_PIXELS = 250_000_000  # phones go up to 200 million
WORKING_PIXELS = 600_000  # plenty for most writing, and smaller writing gets a close-up
CLOSE_UP_PIXELS = 9_000_000  # an A4 scan at 300 dpi
SHRINK_SLACK = 0.2  # a side this little too long is left: shrinking is by whole factors

QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
# A pixel's long side over its short one. A fine fax's 1.04 is not worth the blur of resampling,
# the coarsest fax has 4.2, and more than that is a careless program's tag, such as 72 × 1 dpi.
MIN_STRETCH, MAX_STRETCH = 1.05, 4.5

MAX_CHANNELS = 4  # red, green, blue and alpha
# The channels of a colour picture have their edges in the same places, so those correlate nearly
# fully. The edges of different MNIST digits hardly do.
MIN_CHANNEL_CORRELATION = 0.7

# What is opaque is a sheet with writing on it, and not bare ink, if it is both of these:
SHEET_FILL = 0.7  # share of its bounding box that it fills; strokes leave most of theirs empty
SHEET_CONTRAST = 40  # grey levels that it spans; a solid 1 fills its box too, but in one colour
PAPER_SAMPLE_STEP = 4  # every so many pixels give the paper's colour as well as all would
MID_GREY = 128


class Decoded(NamedTuple):
    values: np.ndarray  # uint8 (height, width, 1 or 3)
    region: Box  # the part of the upright picture that they show, in that picture's own pixels


def decode(picture: Picture, page: int | None = None, region: Box | None = None) -> Decoded:
    """The whole picture or a close-up of a region, shrunk if it is larger than is useful."""
    if isinstance(picture, str | os.PathLike | bytes):
        with open_page(picture, page) as image:
            size = image.size
            if region is None:  # a JPEG decodes faster when it may come out smaller
                factor = _shrink_factor(size)
                image.draft(None, (max(1, size[0] // factor), max(1, size[1] // factor)))
            return _shrink(image, size, region)
    choose_page(page, 1)
    with as_input_error():
        image = picture if isinstance(picture, Image.Image) else _from_array(picture)
        return _shrink(image, image.size, region)


def _from_array(data: Picture) -> Image.Image:
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if is_list and not (isinstance(data[0], list | tuple) or np.ndim(data[0]) == 1):  # type: ignore[index]
        raise InputError("read takes one picture at a time, not a list of them")
    if hasattr(data, "detach"):  # NumPy has no bfloat16
        data = data.detach().cpu().float() if data.is_floating_point() else data.cpu()  # type: ignore[union-attr]
    array = np.asarray(data)
    if array.ndim == 3 and array.shape[2] > MAX_CHANNELS >= array.shape[0]:  # as torch has them
        _refuse_a_batch(array)
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= MAX_CHANNELS)
    if not is_picture or array.size == 0 or array.dtype.kind not in "buif":
        raise InputError(
            "a picture must be numbers of shape (height, width) or (height, width, channels), "
            f"not {array.dtype.name} of shape {array.shape}"
        )
    return Image.fromarray(_as_bytes(array))


def _refuse_a_batch(planes: np.ndarray) -> None:
    """Several grey pictures have the shape of one in colour, but have their edges elsewhere."""
    is_batch = len(planes) == 2  # no colour picture has two channels
    if len(planes) > 2 and planes.shape[1:] == (SIDE, SIDE):
        edges = np.abs(np.diff(planes[:3].astype(float), axis=2)).reshape(3, -1)
        edges = edges[edges.std(axis=1) > 0]
        is_batch = len(edges) > 1 and np.corrcoef(edges).min() < MIN_CHANNEL_CORRELATION
    if is_batch:
        raise InputError("read takes one picture at a time; predict takes many prepared ones")


def _as_bytes(values: np.ndarray) -> np.ndarray:
    """16-bit and float values have no agreed white, so their brightest is taken for it."""
    if values.dtype == np.uint8:
        return values
    values = values.astype(np.float32)
    darkest, brightest = min(0, values.min()), values.max()
    if not np.isfinite(darkest + brightest):
        raise InputError("the picture contains NaN or infinity")
    return ((values - darkest) * (255 / ((brightest - darkest) or 1)) + 0.5).astype(np.uint8)


def _shrink_factor(size: tuple[float, float], pixels: int = WORKING_PIXELS) -> int:
    return math.ceil(math.sqrt(size[0] * size[1] / pixels) - SHRINK_SLACK) or 1


def _shrink(image: Image.Image, full_size: tuple[int, int], region: Box | None) -> Decoded:
    width, height = full_size
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"the picture has {width * height:,} pixels; the limit is {MAX_PIXELS:,}")
    size_as_opened, aspect = image.size, _pixel_aspect(image)
    image.load()
    if image.size != size_as_opened:  # some decoders turn the picture themselves
        width, height = image.size
    orientation = _orientation(image)
    is_turned = orientation in QUARTER_TURNS
    if is_turned:
        width, height = height, width
    image = _in_plain_mode(image)
    if region is None:  # shrink first: fewer pixels are then turned
        image = _resample(image, (0, 0, *image.size), 1 / aspect if is_turned else aspect)
        image = _upright(image, orientation)
    else:
        image = _resample(_upright(image, orientation), region, aspect, CLOSE_UP_PIXELS)
    values = np.atleast_3d(np.asarray(image))
    if image.mode == "RGBA":
        values = _lay_on_paper(values[..., :3], values[..., 3:] / np.float32(255))
    if all(np.array_equal(values[..., 0], values[..., c]) for c in range(1, values.shape[2])):
        values = values[..., :1]
    return Decoded(values, region or (0, 0, width, height))


def _pixel_aspect(image: Image.Image) -> float:
    """The height of the upright picture's pixels over their width. A fax's is about 2."""
    if image.format is None:  # a copy keeps its file's tags, however it was resized or turned
        return 1
    exif = image.getexif()
    declared = (
        *(image.info.get(key) for key in ("dpi", "resolution", "aspect", "jfif_density")),
        (exif.get(ExifTags.Base.XResolution), exif.get(ExifTags.Base.YResolution)),
    )
    for across, down in filter(None, declared):
        if isinstance(across, Real) and isinstance(down, Real) and across and down:
            aspect = float(across) / float(down)
            if MIN_STRETCH < max(aspect, 1 / aspect) < MAX_STRETCH:
                return 1 / aspect if _orientation(image) in QUARTER_TURNS else aspect
    return 1


def _resample(
    image: Image.Image, box: Box, aspect: float, pixels: int = WORKING_PIXELS
) -> Image.Image:
    """A box of the picture, in at most about so many square pixels."""
    left, top, right, bottom = box
    # The coarser side is stretched, since squeezing the finer one would lose detail.
    width, height = (right - left) * max(1, 1 / aspect), (bottom - top) * max(1, aspect)
    factor = _shrink_factor((width, height), pixels)
    if aspect == 1:
        return image.reduce(factor, box)
    size = math.ceil(width / factor), math.ceil(height / factor)
    return image.resize(size, Image.Resampling.BILINEAR, box)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    if orientation == 1:
        return image
    image = image.copy()
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(image)


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # `convert` would clip them to white
        return Image.fromarray(_as_bytes(np.asarray(image)))
    opaque_mode = "L" if image.mode in ("1", "L") else "RGB"
    mode = "RGBA" if image.has_transparency_data else opaque_mode
    return image if image.mode == mode else image.convert(mode)


def _lay_on_paper(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Put paper behind what is transparent: like the paper that is there, else unlike the ink."""
    if alpha.min() == 1:
        return colours
    seen = colours[alpha[..., 0] > alpha.max() / 2][::PAPER_SAMPLE_STEP]
    typical = np.median(seen, axis=0) if len(seen) else np.zeros(1, np.float32)
    rows, columns = alpha.any(axis=(1, 2)).sum(), alpha.any(axis=(0, 2)).sum()
    is_filled = alpha.sum() > SHEET_FILL * rows * columns
    is_sheet = is_filled and np.ptp(seen, axis=0).max() > SHEET_CONTRAST
    paper = typical if is_sheet else np.float32(255 * (typical.mean() < MID_GREY))
    laid: np.ndarray = (colours - paper) * alpha + paper
    return laid.round().astype(np.uint8)
