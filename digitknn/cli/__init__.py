"""The `digitknn` command. Each command imports what it needs, so that --help is instant."""

import gc
import io
import logging
import sys
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from digitknn.cli.bench import bench
from digitknn.cli.classify import classify
from digitknn.cli.draw import draw
from digitknn.cli.evaluate import evaluate
from digitknn.cli.teach import teach
from digitknn.cli.terminal import as_usage_error, printable, say
from digitknn.cli.tune import tune
from digitknn.errors import InputError, reason_for


class _Command(TyperCommand):
    """It refuses a repeated option, of which Typer would keep only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        with as_usage_error():
            for option, count in Counter(given).items():
                if count > 1 and isinstance(option, TyperOption) and _holds_one_value(option):
                    names = " or ".join(option.opts + option.secondary_opts)
                    raise InputError(f"{self.name} takes {names} only once")
        return super().parse_args(ctx, args)


def _holds_one_value(option: TyperOption) -> bool:
    """Repeating a plain flag loses nothing, but --browser and --no-browser are one option."""
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))


app = typer.Typer(
    help="Read handwritten digits by exact k-nearest neighbours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (evaluate, classify, teach, draw, tune, bench):
    app.command(cls=_Command)(command)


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
