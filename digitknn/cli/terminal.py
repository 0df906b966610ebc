"""How commands talk to the person."""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from digitknn.errors import InputError

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second


def printable(text: object) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    show(printable(message), sys.stderr)


def show(text: str, stream: TextIO | None = None) -> bool:
    """Like `print`. If the reader has just gone, as `head` does, it returns False."""
    stream = stream or sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        if error.errno not in CLOSED_PIPE:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would fail too
        return False
    return True


def show_json(record: dict[str, Any]) -> None:
    show(json.dumps(record))


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned left, and the others right."""
    # Not Rich's tables: loading and drawing one takes 48 ms, which a short command would feel.
    lines = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{'<' if n < left else '>'}{width}" for n, width in enumerate(widths)]
    show("\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines))


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        say(f"error: {error}")
        raise typer.Exit(2) from error


@contextmanager
def progress(
    description: str, total: int | None = None
) -> Iterator[Callable[[int], object] | None]:
    """A bar on a terminal, and a function that advances it. Elsewhere, nothing."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    counts = [bars.BarColumn(), bars.MofNCompleteColumn()] if total else []
    with bars.Progress(
        bars.SpinnerColumn(),
        description,
        *counts,
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)
