"""`digitknn classify`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from digitknn.cli import options, outputs, setup
from digitknn.cli.formats import Format, choose_format, format_lines
from digitknn.cli.terminal import as_usage_error, progress, say, show
from digitknn.errors import InputError

if TYPE_CHECKING:
    from digitknn.batches import Place, Result
    from digitknn.reading.readings import Reading
    from digitknn.reports.readings import ReadingReport


def classify(
    files: Annotated[list[Path], Argument(help="Pictures, tables of prepared digits, or folders.")],
    method: options.MethodOption = None,
    metric: options.MetricOption = None,
    k: options.KOption = 20,
    ties: options.TiesOption = "nearest",
    device: options.DeviceOption = "auto",
    single: Annotated[bool, Option("--single", help="Each picture holds one digit.")] = False,
    pattern: options.PatternOption = None,
    train: options.TrainOption = None,
    train_size: options.TrainSizeOption = None,
    examples: options.ExamplesOption = None,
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
    report: options.ReportOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Read the numbers in drawings, scans, photos and tables, by default by shape."""
    from digitknn.batches import read_sources
    from digitknn.datasets.labelled import load_labelled
    from digitknn.recognizer import Recognizer

    with as_usage_error():
        form = choose_format(form, as_json, output)
        if explain and (len(files) > 1 or files[0].is_dir()):
            raise InputError("--explain takes one picture at a time; --report takes many")
    expression = setup.compile_pattern(pattern)
    outputs.check_outputs([*files, examples, train], figure=explain, report=report, results=output)
    chosen_method = setup.choose_methods(method and [method], metric and [metric])[-1]
    chosen = setup.choose_device_for(files, device)
    with progress(f"Preparing the {chosen_method.name} method"):
        references = load_labelled(train, "train") if train else None
        references = setup.take_references(references, train_size)
        with as_usage_error():
            recognizer = Recognizer(chosen_method, k, ties, chosen, references, examples)

    seen = _Seen(needs_grid=form == "grid")
    if report:
        from digitknn.reports.readings import ReadingReport

        seen.report = ReadingReport(
            f"Method: {chosen_method.name}, k={k}, references: {train or 'MNIST'}"
        )
    results = read_sources(recognizer, files, single, expression, [output] if output else [])
    lines = format_lines(seen.watch(results), form)
    with progress("Reading"):
        if output:
            with outputs.writing(output) as file:
                file.writelines(f"{line}\n".encode(errors="backslashreplace") for line in lines)
                if seen.n_read == seen.n_gridless:
                    raise typer.Exit(1)  # an earlier run's results are worth more than none
            say(f"Wrote {output}, by the {chosen_method.name} method")
        else:
            for line in lines:
                if not show(line) and not (report or explain):  # no one is left to work for
                    raise typer.Exit(1)
    if form == "kaggle" and seen.n_unsure:
        say(f"Unsure: {seen.n_unsure:,} of {seen.n_read:,}. --format csv says which, and why.")
    if report and seen.report and seen.first:
        outputs.save_report(seen.report.html(), report)
    if explain and seen.first:
        from digitknn.explain import explain as draw_explanation

        outputs.save_figure(draw_explanation(seen.first), explain)
        if seen.n_read > 1:
            say(f"That is the first of {seen.n_read:,} readings. --report shows more.")
    skipped = references and references.source and references.source.skipped
    raise typer.Exit(1 if seen.n_failed or seen.n_gridless or skipped else 0)


class _Seen:
    """What is remembered of the results as they stream by."""

    def __init__(self, needs_grid: bool) -> None:
        self.needs_grid = needs_grid
        self.first: Reading | None = None
        self.report: ReadingReport | None = None
        self.n_read = self.n_unsure = self.n_failed = self.n_gridless = 0

    def watch(self, results: Iterable["Result"]) -> Iterator["Result"]:
        for result in results:
            if isinstance(result.outcome, InputError):
                self.n_failed += 1
                say(f"{result.place}: {result.outcome}")
            else:
                self.first = self.first or result.outcome
                self.n_read += 1
                self.n_unsure += result.outcome.unsure
                if self.needs_grid and result.outcome.grid is None:
                    self._miss_grid(result.place)
            if self.report:
                self.report.add(result)
            yield result

    def _miss_grid(self, place: "Place") -> None:
        self.n_gridless += 1
        if place.row in (None, 1):  # once for a whole table of images
            say(f"{place._replace(row=None)}: no ruled table was found; try --format numbers")
