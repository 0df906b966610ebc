"""The `digitknn` command. Each command imports what it needs, so that --help is instant."""

import gc
import io
import logging
import sys

import typer

from digitknn.cli.bench import bench
from digitknn.cli.classify import classify
from digitknn.cli.draw import draw
from digitknn.cli.evaluate import evaluate
from digitknn.cli.terminal import printable, say
from digitknn.cli.tune import tune
from digitknn.errors import InputError, reason_for

app = typer.Typer(
    help="Read handwritten digits by exact k-nearest neighbours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (evaluate, classify, draw, tune, bench):
    app.command()(command)


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name can be in no encoding at all
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch makes very many long-lived objects. Searching them for cycles, then and
    # again at exit, is time that a short command can save.
    gc.set_threshold(200_000)
    try:
        app(prog_name="digitknn")
    except (InputError, OSError) as error:
        name = getattr(error, "filename", None)
        say(f"error: {f'{name}: ' if name else ''}{reason_for(error)}")
        sys.exit(1)
    finally:
        gc.freeze()
