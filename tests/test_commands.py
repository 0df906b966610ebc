import csv
import errno
import os
import subprocess
import sys
from pathlib import Path

import commands
import numpy as np
import pytest
import torch
from commands import records
from layouts import Sheet
from matplotlib.image import imread
from PIL import Image

from digitknn._utils.files import write_atomically
from digitknn.benchmark.peers import OURS
from digitknn.benchmark.run import Benchmark, Timing

run = commands.run  # the fixture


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
    assert page.count("<article") == 369 + shape["errors"]
    assert page.count("src=") == page.count('src="data:')


def test_evaluate_with_the_lowest_label(run):
    status, out, _ = run("evaluate --method pixels --ties lowest")
    assert status == 0 and "375 errors in 10,000" in out and "the lowest label" in out


def test_tune_agrees_with_leave_one_out(run):
    _, out, _ = run("tune --method shape --train table.csv -k 5 --json --plot k.png")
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
        ["origin", "index", "label", "distance", "weight", "score"]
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
        "classify seven.png --train table.csv -o table.csv",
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
        ("classify seven.png -o r.xlsx", 2, "the formats are CSV"),
        ("classify seven.png -o r.xlsx --format csv", 2, "the formats are CSV"),
        ("evaluate --report r.pdf", 2, "must end in .html"),
        ("evaluate --metric cosine --method shape", 2, "its own distance"),
        ("evaluate --train-size 70000 --device cpu", 2, "there are 60,000"),
        ("evaluate --plot a.png", 2, "--train-size"),
        ("evaluate --method nearest", 2, "pixels or shape"),
        ("evaluate --metric hamming", 2, "metric must be"),
        ("evaluate --leave-one-out --examples .", 2, "no --examples"),
        ("evaluate --test table.csv --test table.csv", 2, "takes --test only once"),
        ("classify seven.png -o a.csv --output b.csv", 2, "takes --output or -o only once"),
        ("classify seven.png -k3 -k=5", 2, "takes -k only once"),
        ("tune --metric cosine --metric l1", 2, "takes --metric only once"),
        ("bench --references 9 --references 99", 2, "takes --references only once"),
        ("draw --browser --no-browser", 2, "only once"),
        ("classify seven.png --pattern (1", 2, "no regular expression"),
        ("classify seven.png --pattern 1{99999999999}", 2, "no regular expression"),
        ("evaluate --pattern 1", 2, "--pattern is for"),
        ("teach absent.csv", 1, "absent.csv: No such file"),
        ("teach table.csv", 1, "'file' and 'text'"),
        ("teach . --examples new", 1, "give a CSV"),
        ("teach table.csv --examples two.png", 2, "not a folder"),
        ("bench --only nobody --device cpu", 2, "no peer"),
    ],
)
def test_mistakes_get_one_line(run, line, status, cause):
    code, out, err = run(line)
    assert (code, out, len(err.splitlines())) == (status, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    "line",
    [
        "classify --explain seven.png two.png",
        "tune --train table.csv --plot seven.png",
        "classify two.png -o table.csv",
        "classify two.png -o scan",
        "classify two.png --report scan",
    ],
)
def test_no_option_replaces_images_that_we_did_not_write(run, line):
    Path("scan").write_bytes(Path("seven.png").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run(line)
    assert status == 2 and "did not write" in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("suffix", ["png", "jpg", "svg", "pdf"])
def test_our_own_figure_is_replaced(run, suffix):
    line = f"tune --train table.csv --method pixels -k 2 --plot k.{suffix}"
    assert run(line)[0] == run(line)[0] == 0


def test_a_report_is_written_though_no_one_reads_the_output(run):
    reader, writer = os.pipe()
    os.close(reader)
    line = "-m digitknn evaluate --train table.csv --test table.csv --report r.html"
    status = subprocess.call([sys.executable, *line.split()], stdout=writer, stderr=writer)
    os.close(writer)
    assert status == 0 and "References: table.csv" in Path("r.html").read_text()


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL])
def test_a_closed_pipe_stops_the_work_unless_a_file_is_wanted(run, monkeypatch, code):
    class ClosedPipe:
        def __init__(self, file):
            self.fileno, self.flush = file.fileno, file.flush

        def write(self, text):
            if not os.path.sameopenfile(self.fileno(), null.fileno()):
                raise OSError(code, os.strerror(code))

    for more, expected in (("", 1), ("--report r.html", 0)):
        with Path("pipe").open("w") as pipe, Path(os.devnull).open("w") as null:
            with monkeypatch.context() as patch:
                patch.setattr(sys, "stdout", ClosedPipe(pipe))
                status, _, err = run(f"classify seven.png --device cpu {more}")
            assert status == expected and "error" not in err
    assert Path("r.html").exists()


@pytest.mark.parametrize(
    ("sources", "asks_for_cuda"),
    [("seven.png two.png", False), ("seven.png table.csv", True), ("long.tif", True)],
)
def test_a_few_pictures_do_not_start_cuda(run, monkeypatch, sources, asks_for_cuda):
    monkeypatch.setattr("digitknn.cli.setup.FEW_PAGES", 2)
    with Image.open("seven.png") as seven:
        seven.save("long.tif", save_all=True, append_images=[seven] * 2)
    calls = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(calls.append(1)))
    status, _, err = run(f"classify {sources}")
    assert (status, bool(calls), "a few pictures" in err) == (0, asks_for_cuda, not asks_for_cuda)


def test_a_killed_write_leaves_nothing_past_the_next_run(run):
    abandoned = Path(f".{'0' * 32}.partial")
    with write_atomically(Path("other.csv")):
        abandoned.write_text("half")
        assert run("classify seven.png -o out.csv")[0] == 0
    assert Path("other.csv").exists() and list(Path().glob("*.partial")) == []


def test_a_line_for_each_number(run, mnist):
    sheet = Sheet(mnist[1], np.random.default_rng(0))
    sheet.write("7.5 -42", 100, 100)
    Image.fromarray(sheet.scan(tilt=0)).save("-1+1.png")
    rows = list(csv.DictReader(run("classify --format numbers -- -1+1.png")[1].splitlines()))
    assert [(row["source"], row["text"]) for row in rows] == [
        ("'-1+1.png", "7.5"),
        ("'-1+1.png", "-42"),
    ]
    assert int(rows[0]["right"]) < int(rows[1]["left"])


def test_a_line_for_each_page(run):
    with Image.open("seven.png") as seven, Image.open("two.png") as two:
        seven.save("scan.tif", save_all=True, append_images=[Image.new("L", (99, 99)), two])
    status, out, err = run("classify scan.tif --json")
    assert [(r["page"], r.get("text")) for r in records(out)] == [(1, "7"), (2, None), (3, "2")]
    assert status == 1 and "scan.tif, page 2: no digit found" in err


@pytest.mark.parametrize("form", ["table", "json", "csv", "numbers"])
def test_every_format_gives_the_reason(run, form):
    np.save(
        "noise.npy", np.random.default_rng(0).integers(0, 2, (1, 784)) * (np.arange(784) % 9 == 0)
    )
    out = run(f"classify noise.npy --format {form}")[1]
    assert "no known digit looks much like it" in out
    assert {"table": " unsure ", "json": '"unsure": true'}.get(form, ",true,") in out


def test_a_damaged_array_and_a_turned_table_cost_one_line_each(run, mnist):
    Path("bad.npy").write_bytes(b"\x93NUMPY\1\0\x10\0{'descr': (((   \n")
    np.save("emnist.npy", mnist[1].images[:30].mT)
    status, out, err = run("classify bad.npy emnist.npy two.png --json --device cpu")
    assert (status, records(out)[2]["text"], len(err.splitlines())) == (1, "2", 2)
    assert "transposed" in err


def test_classify_with_your_own_references(run, mnist):
    np.savez("own.npz", mnist[1].images[:200], mnist[1].labels[:200] + 100)
    assert records(run("classify seven.png --train own.npz -k 1 --json")[1])[0]["text"] == "107"
    out = run("evaluate --train own.npz --leave-one-out --method pixels")[1]
    assert len(out.splitlines()) < 22 and "\n109 " in out


def test_a_learning_curve(run):
    _, out, _ = run(
        "evaluate --metric cosine --train-size 100 --train-size 1000 --json --plot n.png"
    )
    small, large = records(out)
    assert (small["method"], small["metric"], small["references"]) == ("pixels", "cosine", 100)
    assert small["errors"] > large["errors"] == len(large["mistakes"])
    assert imread("n.png").std() > 0.05


def test_repeated_options_score_every_combination(run):
    sets = "evaluate --train table.csv --leave-one-out"
    grid = f"{sets} -k 1 -k 9 --metric cosine --metric manhattan"
    scores = {(r["metric"], r["k"]): r["errors"] for r in records(run(grid, "--json")[1])}
    assert list(scores) == [("cosine", 1), ("cosine", 9), ("manhattan", 1), ("manhattan", 9)]
    for (metric, k), errors in scores.items():
        assert records(run(f"{sets} -k {k} --metric {metric} --json")[1])[0]["errors"] == errors
    rows = [line.split() for line in run(grid)[1].splitlines()[2:]]
    assert {(row[1].strip("()"), int(row[2])): int(row[4]) for row in rows} == scores


def test_repeated_methods_take_the_metrics_for_pixels(run):
    line = "evaluate --train table.csv --leave-one-out --method shape --method pixels --json --json"
    out = run(line, "--metric", "l1", "--metric", "manhattan")[1]
    assert [(r["method"], r["metric"]) for r in records(out)] == [
        ("shape", "euclidean"),
        ("pixels", "manhattan"),
    ]


def test_a_label_that_no_reference_has_is_named(run):
    Path("set/123").mkdir(parents=True)
    Path("two.png").rename("set/123/a.png")
    status, out, err = run("evaluate --test set --device cpu")
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "no reference has the label 123" in err and "'file' and 'text'" in err


def test_a_set_in_order_of_label_is_thinned_evenly(run, mnist):
    ordered = mnist[0][mnist[0].labels[:2000].argsort()]
    np.savez("ordered.npz", ordered.images, ordered.labels)
    _, out, _ = run("evaluate --train ordered.npz --train-size 200 --method pixels -k 1 --json")
    assert records(out)[0]["accuracy"] > 0.6


def test_tune_shows_both_methods_and_says_when_k_may_be_too_small(run):
    _, out, err = run("tune --train table.csv -k 1 --json")
    assert [record["method"] for record in records(out)] == ["pixels", "shape"]
    assert "the largest tried" in err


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


def test_a_speed_up_is_how_many_times_faster_we_are():
    rows = (OURS, "cpu", 2.0), (OURS, "cuda:0", 0.1), ("slow", "cpu", 90.0), ("peer", "cpu", 8.0)
    result = Benchmark({}, [Timing(name, place, True, 5, time) for name, place, time in rows], [])
    assert result.speed_ups(5) == {
        "GPU against CPU, with each one's best": 20,
        "On cpu, against the fastest exact peer (peer)": 4,
    }
