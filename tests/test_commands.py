import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from scenes import ink_of, paint

from digitknn import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, mnist):
    """Runs a command in a folder with a 7, a 2 and a table. Returns status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", type("Collector", (), {"set_threshold": id, "freeze": int}))
    images, labels = mnist[1]
    paint(ink_of(images[0])).save("seven.png")
    paint(ink_of(images[1])).save("two.png")
    rows = torch.cat([labels[:200, None], images[:200].flatten(1)], dim=1)
    np.savetxt("table.csv", rows, "%d", ",")

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["digitknn", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_evaluate_shows_both_methods_and_a_report(run):
    status, out, err = run("evaluate --json --report report.html")
    pixels, shape = records(out)
    assert (status, pixels["method"], pixels["errors"], shape["method"]) == (
        0,
        "pixels",
        369,
        "shape",
    )
    assert {"k", "device", "backend", "count", "accuracy", "seconds"} <= shape.keys()
    assert ("Using the CPU" in err) == (not torch.cuda.is_available())
    page = Path("report.html").read_text()
    assert page.count('alt="Its neighbours"') == 369 + shape["errors"]
    assert page.count("src=") == page.count('src="data:')


def test_evaluate_with_the_lowest_label(run):
    status, out, _ = run("evaluate --method pixels --ties lowest")
    assert status == 0 and "375 errors in 10,000" in out and "the lowest label" in out


def test_tune_agrees_with_leave_one_out(run):
    _, out, _ = run("tune --train table.csv -k 5 --json --plot k.png")
    _, alone, _ = run("evaluate --train table.csv --leave-one-out -k 5 --method shape --json")
    assert [record["k"] for record in records(out)] == [1, 2, 3, 4, 5]
    assert records(out)[-1]["errors"] == records(alone)[0]["errors"] > 0
    assert imread("k.png").std() > 0.05


def test_tune_scores_a_test_set_beside(run):
    status, out, _ = run("tune --train table.csv --test table.csv -k 3")
    assert status == 0 and "test errors" in out and "Fewest errors at k=" in out


def test_classify_json(run):
    status, out, _ = run("classify seven.png --json -k 7")
    (record,) = records(out)
    (digit,) = record["digits"]
    assert (status, record["source"], record["method"], record["text"]) == (
        0,
        "seven.png",
        "shape",
        "7",
    )
    assert (digit["digit"], digit["unsure"], len(digit["box"])) == (7, False, 4)
    assert [list(n) for n in digit["neighbors"]] == [
        ["origin", "index", "label", "distance", "weight"]
    ] * 7


def test_one_bad_file_does_not_stop_the_rest(run):
    Path("bad.png").write_text("no picture")
    status, out, err = run("classify seven.png bad.png absent.png two.png --json --device cpu")
    assert [record.get("text") for record in records(out)] == ["7", None, None, "2"]
    assert status == 1
    assert [line.partition(":")[0] for line in err.splitlines()] == ["bad.png", "absent.png"]


def test_folders_are_read_recursively(run):
    Path("in/deep").mkdir(parents=True)
    Path("seven.png").rename("in/deep/a.PNG")
    Path("two.png").rename("in/z.png")
    Path("in/notes.md").write_text("mine")
    status, out, _ = run("classify in")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()] == ["text", "7", "2"]


def test_a_kaggle_submission(run, recognizer, mnist):
    assert run("classify table.csv --format kaggle -o submission.csv")[:2] == (0, "")
    labels = recognizer.predict(mnist[1].images[:200]).tolist()
    expected = ["ImageId,Label", *(f"{n},{label}" for n, label in enumerate(labels, 1))]
    assert Path("submission.csv").read_text().splitlines() == expected


def test_file_names_stay_text(run):
    name = '=1+1,"a"\x1b[31m\r.png'
    Path("seven.png").rename(name)
    run("classify -o out.csv", name)
    with Path("out.csv").open(newline="") as file:
        assert [(row["source"], row["text"]) for row in csv.DictReader(file)] == [("'" + name, "7")]
    assert "\x1b" not in run("classify", name)[1]


@pytest.mark.parametrize(
    "line",
    [
        "classify table.csv -o ./table.csv",
        "classify . -o table.csv",
        "classify seven.png --explain seven.png",
        "evaluate --test table.csv --report table.csv",
    ],
)
def test_an_input_is_never_overwritten(run, line):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run(line)
    assert status == 2 and "is an input" in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_run_that_reads_nothing_keeps_the_earlier_output(run):
    Path("out.csv").write_text("earlier")
    assert run("classify absent.png -o out.csv")[0] == 1
    assert Path("out.csv").read_text() == "earlier"


def test_a_private_output_stays_private(run):
    Path("out.csv").touch(0o600)
    assert run("classify seven.png -o out.csv")[0] == 0
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_explain(run):
    assert run("classify seven.png --explain why.png")[0] == 0
    assert imread("why.png").std() > 0.05


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("evaluate --device cuda:99", 2, "cannot use cuda:99"),
        ("evaluate -k 70000 --device cpu", 2, "only 60000"),
        ("evaluate --test absent.csv --device cpu", 1, "absent.csv: No such file"),
        ("evaluate --leave-one-out --test table.csv", 2, "no --test"),
        ("evaluate --dataset cifar --device cpu", 2, "unknown dataset"),
        ("classify seven.png -o absent/out.csv", 2, "no folder"),
        ("classify seven.png --examples absent --device cpu", 2, "no such folder"),
        ("classify seven.png two.png --explain why.png", 2, "one picture"),
        ("bench --only nobody --device cpu", 2, "no peer"),
    ],
)
def test_mistakes_get_one_line(run, line, status, cause):
    code, out, err = run(line)
    assert (code, out, len(err.splitlines())) == (status, "", 1)
    assert cause in err


def test_bench(run):
    line = "bench --references 300 --queries 4 --threads 1 --device cpu"
    line += " --only digit --only plain --only scikit"
    status, out, _ = run(line, "--json", "--plot", "bench.png")
    rows = records(out)
    assert [row["backend"] for row in rows] == ["torch", "int8", None]
    assert all(row["seconds"] > 0 and row["agreement"] == 1 for row in rows)
    assert status == 0 and Path("bench.png").exists()


def test_a_peer_that_crashes_costs_one_row(run, tmp_path, monkeypatch):
    (tmp_path / "sklearn.py").write_text("import os; os._exit(9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, out, _ = run(
        "bench --references 300 --queries 2 --device cpu --only scikit --only cdist"
    )
    assert (
        status == 0 and "torch.cdist" in out and "scikit-learn on cpu failed: exit status 9" in out
    )


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("import digitknn.cli, digitknn.benchmark.worker", "torch"),
        ("from digitknn import Index, Recognizer, load_mnist, preprocess", "sklearn"),
    ],
)
def test_slow_libraries_load_only_when_needed(program, unwanted):
    check = f"{program}; import sys; print({unwanted!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check]).strip() == b"False"
