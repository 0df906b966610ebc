"""`digitknn teach`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from digitknn.cli import options, setup
from digitknn.cli.terminal import as_usage_error, printable, progress, say, show
from digitknn.errors import InputError

if TYPE_CHECKING:
    from digitknn.teaching import Lesson


def teach(
    labelled: Annotated[
        Path,
        Argument(metavar="LABELLED.csv", help="As a report saves it, or with `file` and `text`."),
    ],
    examples: options.ExamplesFolderOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Learn a hand from numbers whose text you have checked."""
    from digitknn import teaching
    from digitknn.datasets.numbers import load_numbers
    from digitknn.datasets.taught import default_folder
    from digitknn.recognizer import Recognizer

    folder = examples or default_folder()
    with as_usage_error():
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
    numbers = load_numbers(labelled)
    with progress("Preparing the shape method"):
        recognizer = Recognizer(device=setup.choose_device(device))
    lessons = []
    with progress("Learning", len(numbers.pages)) as advance:
        for lesson in teaching.teach(recognizer, numbers.pages, folder):
            _name_problems(lesson, labelled)
            lessons.append(lesson)
            if advance:
                advance(1)
    if any(lesson.misfits for lesson in lessons):
        say(
            "A label needs every digit as written. A spreadsheet may drop zeros, as in 007 or 1.50."
        )
    n_learned = sum(len(each.page.labels) - len(each.misfits) for each in lessons if not each.error)
    n_digits, n_stored = sum(each.n_digits for each in lessons), sum(e.n_stored for e in lessons)
    known = f"; {n_digits - n_stored:,} were taught before" if n_stored < n_digits else ""
    show(f"Learned from {n_learned:,} of {numbers.n_labels:,} numbers.")
    show(f"New examples in {printable(folder)}: {n_stored:,}{known}.")
    has_failed = numbers.skipped or any(lesson.error for lesson in lessons) or not n_learned
    raise typer.Exit(1 if has_failed else 0)


def _name_problems(lesson: "Lesson", labelled: Path) -> None:
    if lesson.error:
        say(f"skipped {lesson.page}: {lesson.error}")
    for label in lesson.misfits:
        place = f"{labelled}, line {label.line}"
        say(f"skipped {place}: {label.text!r} does not fit its ink in {lesson.page}")
