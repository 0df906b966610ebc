"""Which files a command may replace, and which files of a folder it passes over."""

import gzip
from pathlib import Path

import commands
import numpy as np
import pytest
from commands import records

run = commands.run  # the fixture


@pytest.fixture
def scans(run):
    Path("scans/7").mkdir(parents=True)
    Path("seven.png").rename("scans/7/a.png")
    return Path("scans")


@pytest.mark.parametrize("output", ["out.csv", "out.txt --json", "out.csv --format kaggle"])
def test_outputs_inside_an_input_folder_are_replaced(run, scans, output, caplog):
    line = f"classify scans --device cpu --report scans/out.html -o scans/{output}"
    assert run(line)[0] == 0
    Path("two.png").rename(scans / "b.png")
    assert run(line)[0] == 0 and "passed over" not in caplog.text
    lines = (scans / output.split()[0]).read_text().splitlines()
    assert len(lines) == (2 if "json" in output else 3)


def test_a_report_inside_a_test_folder_is_replaced(run, scans):
    line = "evaluate --test scans --method shape --report scans/r.html"
    assert run(line)[0] == run(line)[0] == 0


@pytest.mark.parametrize("option", ["-o scans/notes.txt", "--report scans/notes.html"])
def test_nothing_else_in_an_input_folder_is_replaced(run, scans, option):
    path = Path(option.split()[1])
    path.write_text("mine")
    assert run(f"classify scans {option}")[0] == 2
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", b"file,text\ntwo.png,2\n"),
        ("labels.txt", b"\xef\xbb\xbfText;Source\r\n2;two.png\r\n"),
        ("labels.csv", "file\ttext\ntwo.png\t2\n".encode("utf-16")),
        ("marks.csv", b"name,mark\nA,12\n"),
        ("marks.csv", b"12\n15\n"),
    ],
)
def test_a_csv_that_a_person_made_is_never_replaced(run, name, content):
    Path(name).write_bytes(content)
    status, _, err = run(f"classify two.png -o {name}")
    assert (status, Path(name).read_bytes()) == (2, content) and "by hand" in err


@pytest.mark.parametrize("form", ["csv", "numbers"])
def test_our_own_csv_is_replaced_until_someone_corrects_it(run, form):
    path, line = Path("out.csv"), f"classify seven.png --format {form} -o out.csv"
    assert run(line)[0] == run(line)[0] == 0
    corrected = path.read_text().replace(",7,", ",1,")
    path.write_text(corrected)
    assert (run(line)[0], path.read_text()) == (2, corrected)


@pytest.mark.parametrize("line", ["classify scans", "evaluate --method shape --test scans"])
def test_what_holds_no_images_is_passed_over_in_one_line(run, scans, line, caplog):
    (scans / "labels.csv").write_text("file,text\n7/a.png,7\n")
    (scans / "NOTICE.txt").write_text("[1] Written in 2020, by " + "many, " * 900, "utf-16")
    (scans / "7/empty.txt").touch()
    np.save(scans / "labels.npy", np.arange(9))
    status, out, err = run(f"{line} --json --device cpu")
    (message,) = caplog.messages
    assert (status, len(records(out)), err) == (0, 1, "")
    assert all(name in message for name in ("labels.csv", "NOTICE.txt", "empty.txt", "labels.npy"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda table: table[:900],
        lambda table: table[:-900],
        lambda table: table.decode().encode("utf-16"),
        lambda table: gzip.compress(table)[:-900],
        lambda table: bytes(len(table)),
        lambda table: b"<html><body>404</body></html>",
    ],
)
def test_a_damaged_table_in_a_folder_is_still_an_error(run, scans, damage):
    (scans / "digits.csv").write_bytes(damage(Path("table.csv").read_bytes()))
    status, out, _ = run("classify scans --json")
    assert (status, ["error" in record for record in records(out)]) == (1, [False, True])


def test_a_file_that_is_named_is_never_passed_over(run):
    Path("notes.txt").write_text("mine")
    assert run("classify notes.txt two.png")[0] == 1
