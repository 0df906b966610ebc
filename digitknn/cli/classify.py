"""`digitknn classify`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from digitknn._utils.files import write_atomically
from digitknn.cli import common
from digitknn.cli.common import Method, Ties
from digitknn.cli.formats import Format, format_lines
from digitknn.errors import InputError

BY_SUFFIX = {".csv": Format.csv, ".json": Format.json, ".jsonl": Format.json}


def classify(
    files: Annotated[list[Path], Argument(help="Pictures, tables of prepared digits, or folders.")],
    method: common.MethodOption = Method.shape,
    k: common.KOption = 20,
    ties: common.TiesOption = Ties.nearest,
    device: common.DeviceOption = "auto",
    single: Annotated[bool, Option("--single", help="Each picture holds one digit.")] = False,
    examples: Annotated[
        Path | None, Option(metavar="FOLDER", help="Also use the examples taught in `draw`.")
    ] = None,
    form: Annotated[
        Format | None, Option("--format", help="By default a table, or what --output's name says.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write here, not to stdout.")
    ] = None,
    explain: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="Draw the stages and neighbours of one picture."),
    ] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Read the digits in drawings, scans, photos and tables."""
    from digitknn.recognition.batches import Result, read_sources
    from digitknn.recognition.readings import Reading

    with common.as_usage_error():
        if as_json and form not in (None, Format.json):
            raise InputError(f"--json and --format {form} contradict each other")
        if explain and (len(files) > 1 or files[0].is_dir()):
            raise InputError("--explain takes one picture at a time")
        if explain and output and explain.resolve() == output.resolve():
            raise InputError("--explain and --output name the same file")
    form = (
        Format.json
        if as_json
        else form or BY_SUFFIX.get(output.suffix.lower() if output else "", Format.table)
    )
    common.check_output(output, [*files, examples])
    common.check_output(explain, [*files, examples], figure=True)
    chosen = common.choose_device(device)
    with common.progress(f"Preparing the {method} method"):
        recognizer = common.build_recognizer(method, k, ties, chosen, examples=examples)

    first: Reading | None = None
    failed = False

    def results() -> Iterator[Result]:
        nonlocal first, failed
        for result in read_sources(recognizer, files, single):
            if isinstance(result.outcome, str):
                failed = True
                common.say(f"{result.source}: {result.outcome}")
            else:
                first = first or result.outcome
            yield result

    with common.progress("Reading"):
        if output is None:
            for line in format_lines(results(), form):
                print(line)
        else:
            with write_atomically(output) as file:
                for line in format_lines(results(), form):
                    file.write(f"{line}\n".encode(errors="backslashreplace"))
                if first is None:  # an earlier run's results are worth more than none
                    raise typer.Exit(1)
            common.say(f"Wrote {output}, by the {method} method")
    if explain and first:
        from digitknn.explain import explain as draw_explanation

        common.save_figure(draw_explanation(first), explain)
    raise typer.Exit(1 if failed else 0)
