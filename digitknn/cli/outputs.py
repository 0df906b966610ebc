"""Writing the files that options name, and never over something that matters."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from digitknn._utils.files import write_atomically
from digitknn.cli import fingerprints
from digitknn.cli.formats import KAGGLE_HEADER
from digitknn.cli.terminal import as_usage_error, say
from digitknn.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIGNATURE = "Made by digitknn"  # in a figure's metadata, so that we know it again
_COMMENT = {"pil_kwargs": {"comment": SIGNATURE}}
_CREATOR = {"metadata": {"Creator": SIGNATURE}}
FIGURE_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": SIGNATURE}},
    ".svg": _CREATOR,
    ".pdf": _CREATOR,
    ".jpg": _COMMENT,
    ".jpeg": _COMMENT,
}


def check_outputs(
    inputs: Sequence[Path | None] = (),
    figure: Path | None = None,
    report: Path | None = None,
    results: Path | None = None,
) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    paths = [path for path in (figure, report, results) if path]
    with as_usage_error():
        if figure and figure.suffix.lower() not in FIGURE_FORMATS:
            raise InputError(f"{figure}: a figure's name must end in {', '.join(FIGURE_FORMATS)}")
        if report and report.suffix.lower() not in (".html", ".htm", ""):
            raise InputError(f"{report}: a report's name must end in .html")
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("two options name the same file")
        for path in paths:
            _check_output(path, [each for each in inputs if each and each.exists()])


def _check_output(path: Path, inputs: Sequence[Path]) -> None:
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a plain file")
    if any(path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input, and will not be overwritten")
    if path.stat().st_size == 0 or fingerprints.is_as_written(path):
        return
    if any(each.resolve() in path.resolve().parents for each in inputs):
        raise InputError(
            f"{path} is an input, or was changed since it was written, and will not be overwritten"
        )
    if _holds_others_images(path):
        raise InputError(
            f"{path} holds images that digitknn did not write, and will not be overwritten"
        )
    if _may_hold_typed_cells(path):
        raise InputError(
            f"{path} may have been made or corrected by hand, and will not be overwritten: "
            "choose another name, or delete it"
        )


def _may_hold_typed_cells(path: Path) -> bool:
    """Labelled numbers under any name, and any CSV of several cells but a Kaggle submission."""
    from digitknn.datasets.numbers import holds_numbers
    from digitknn.datasets.streams import read_start

    start = read_start(path)
    is_table = path.suffix.lower() == ".csv" and re.search(rb"[,;\t|]|[\r\n]\S", start) is not None
    return holds_numbers(path) or (is_table and not start.startswith(KAGGLE_HEADER.encode()))


def _holds_others_images(path: Path) -> bool:
    from digitknn.datasets.tables import holds_images
    from digitknn.preprocessing.pages import is_picture

    if path.suffix.lower() in FIGURE_FORMATS:
        return SIGNATURE.encode() not in path.read_bytes()
    return holds_images(path) or is_picture(path)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that the next run may replace, unless someone changes it."""
    with write_atomically(path) as file:
        yield file
    fingerprints.remember(path)


def save_report(html: str, path: Path) -> None:
    with writing(path) as file:
        file.write(html.encode(errors="backslashreplace"))
    say(f"Wrote {path}")


def save_figure(figure: "Figure", path: Path) -> None:
    suffix = path.suffix.lower()
    with writing(path) as file:
        figure.savefig(file, format=suffix[1:], dpi=120, **FIGURE_FORMATS[suffix])
    say(f"Wrote {path}")


def save_plot(draw: Callable[..., object], curves: object, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 5), layout="constrained")
    draw(curves, ax=figure.add_subplot(title=title))
    save_figure(figure, path)
