"""Options that commands share, and how commands talk to the person."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from digitknn._utils.files import write_atomically
from digitknn.errors import InputError

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

    from digitknn.recognition.recognizer import Recognizer


class Method(StrEnum):
    pixels = "pixels"
    shape = "shape"


class Ties(StrEnum):
    nearest = "nearest"
    lowest = "lowest"


MethodOption = Annotated[Method, Option(help="Compare edge directions, or plain pixels.")]
KOption = Annotated[int, Option("-k", min=1, help="How many neighbours vote.")]
TiesOption = Annotated[Ties, Option(help="A tie goes to the nearest member or the lowest label.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
BackendOption = Annotated[str, Option(help="auto, triton, int8 or torch.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON Lines.")]
PlotOption = Annotated[Path | None, Option(metavar="FILE.png", help="Also save a plot.")]

FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def printable(text: object) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        say(f"error: {error}")
        raise typer.Exit(2) from error


def choose_device(device: str) -> "torch.device":
    from digitknn.devices import resolve_device, why_no_cuda

    with as_usage_error():
        chosen = resolve_device(device)
    if device == "auto" and chosen.type == "cpu":
        say(f"Using the CPU: {why_no_cuda()}.")
    return chosen


def build_recognizer(
    method: Method, k: int, ties: Ties, device: "torch.device", **more: Any
) -> "Recognizer":
    from digitknn.recognition.recognizer import Recognizer

    with as_usage_error():
        return Recognizer(method.value, k, ties.value, device, **more)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal, and nothing elsewhere. Yields a function that advances it."""
    if not sys.stderr.isatty():
        yield int
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), description, bars.BarColumn(), bars.MofNCompleteColumn()
    with bars.Progress(
        *columns[: 4 if total else 2],
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)


def check_output(
    path: Path | None, inputs: Iterable[Path | None] = (), figure: bool = False
) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is being read."""
    if path is None:
        return
    with as_usage_error():
        if figure and path.suffix.lower() not in FIGURE_SUFFIXES:
            raise InputError(f"{path}: a figure's name must end in {', '.join(FIGURE_SUFFIXES)}")
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path} is not a plain file")
        for source in inputs:
            if (
                source
                and source.exists()
                and (path.samefile(source) or source.resolve() in path.resolve().parents)
            ):
                raise InputError(f"{path} is an input, and will not be overwritten")


def save_figure(figure: "Figure", path: Path) -> None:
    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
    say(f"Wrote {path}")


def save_plot(draw: Callable[..., object], curves: object, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 5), layout="constrained")
    draw(curves, ax=figure.add_subplot(title=title))
    save_figure(figure, path)


def print_table(header: list[str], rows: Iterable[list[Any]], left: int = 1) -> None:
    """The first `left` columns are aligned left, and the others right."""
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            c.ljust(w) if i < left else c.rjust(w)
            for i, (c, w) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
