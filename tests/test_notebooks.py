"""The notebooks run, install the project, and time a second device."""

import importlib.metadata
import json
import subprocess
from pathlib import Path
from unittest.mock import Mock

import nbformat
import pytest
import torch
from matplotlib import pyplot
from nbclient import NotebookClient

from digitknn import Index

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
SMALL = "\nQUERIES, REFERENCES = [1, 30], [600]"
HOST = {"numpy": "2.0.2", "pillow": "9.4.0", "opencv-python": "4.12.0", "pandas": "2.2.2"}
PINS = "".join(f"{name}=={version}\n" for name, version in HOST.items())
NEEDS = ["numpy>=2", "pillow>=10", "opencv-python-headless", "pypdfium2>=5", "ruff; extra == 'dev'"]


def code_of(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, 4)
    notebook.cells[2].source += SMALL
    client = NotebookClient(notebook, timeout=180)
    client.widget_registry.clear()  # when nbclient plays a widget's front end, it sometimes hangs
    client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
    # A widget catches its own exceptions, and only displays them.
    assert '"output_type": "error"' not in nbformat.writes(notebook)


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Runs the first cell in a folder, on a host with only HOST. Returns what pip installs."""
    (cell,) = {code_of(path)[0] for path in NOTEBOOKS}

    def version(name):
        if name not in HOST:
            raise importlib.metadata.PackageNotFoundError(name)
        return HOST[name]

    def install(folder, *files, status=0):
        for name in (f"{folder}/notebook.ipynb", *files):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        installs = []

        def pip(command, **options):
            if command[3] == "install":
                installs.append([Path(a).read_text() if ".txt" in a else a for a in command[4:]])
            return Mock(returncode=status, stdout=PINS, stderr="no route")

        with monkeypatch.context() as patch:
            patch.chdir(tmp_path / folder)
            patch.setattr("importlib.util.find_spec", lambda name: Mock(origin=name == "cv2"))
            patch.setattr("importlib.metadata.requires", lambda name: NEEDS)
            patch.setattr("importlib.metadata.version", version)
            patch.setattr(subprocess, "run", pip)
            exec(cell, {})
        return installs

    return install


@pytest.mark.parametrize(
    ("folder", "file", "source"),
    [
        ("repo/notebooks", "repo/digitknn/voting.py", "repo"),
        ("repo", "repo/digitknn/voting.py", "repo"),
        ("content", "content/digitknn/digitknn/voting.py", "content/digitknn"),
        ("content", "content/digitknn-main.zip", "content/digitknn-main.zip"),
    ],
)
def test_the_first_cell_finds_a_copy(install, tmp_path, folder, file, source):
    assert install(folder, file)[0] == ["--no-deps", str(tmp_path / source)]


def test_the_first_cell_keeps_the_versions_that_are_installed(install, capsys):
    _, packages = install("content", "content/digitknn.zip")
    assert packages == ["--constraint", PINS, "pypdfium2>=5", "anywidget", "ipywidgets"]
    printed = capsys.readouterr().out
    assert "Keeping pillow 9.4.0" in printed and "numpy" not in printed


def test_the_first_cell_says_what_to_do(install):
    with pytest.raises(SystemExit, match="Upload its folder"):
        install("content")
    with pytest.raises(SystemExit, match="no route"):
        install("content", "content/digitknn.zip", status=1)


def test_the_first_cell_leaves_an_installed_project_alone(monkeypatch):
    monkeypatch.setattr(subprocess, "run", pip := Mock())
    exec(code_of(NOTEBOOKS[0])[0], {})
    pip.assert_not_called()


def test_the_timing_notebook_with_a_card_and_a_failure(monkeypatch, capsys):
    def worker(command, **options):
        request = json.loads(command[-1])
        if "cuda" in request["device"] and "plain" in request["name"]:
            return Mock(stdout="", stderr="out of memory")
        took = {"seconds": 0.5 if request["device"] == "cpu" else 0.01, "backend": "int8"}
        rows = (json.dumps({"queries": count} | took) for count in request["counts"])
        return Mock(stdout="\n".join(rows), stderr="")

    for module in ("digitknn.benchmark.run", "digitknn.devices"):
        monkeypatch.setattr(f"{module}.describe_device", lambda device: f"a {device.type} model")
    monkeypatch.setattr("digitknn.benchmark.run.resolve_device", lambda _: torch.device("cuda", 0))
    monkeypatch.setattr("digitknn.benchmark.run.Index", lambda rows, device: Index(rows))
    monkeypatch.setattr("digitknn.benchmark.run.subprocess", Mock(run=worker))
    monkeypatch.setattr(pyplot, "show", pyplot.close)
    monkeypatch.setattr("IPython.display.display", display := Mock())
    _, setup, *cells = code_of(NOTEBOOKS[2])
    exec("\n".join([setup + SMALL, *cells]), {})
    table = display.call_args.args[0]._repr_markdown_()
    printed = capsys.readouterr().out
    assert "cuda: a cuda model" in table and "torch: " in table and "|" not in printed
    assert "| digitknn on cuda:0 | 10 ms (int8) | 10 ms (int8) |" in table
    assert "| GPU against CPU, with each one's best | 50.0× | 50.0× |" in table
    assert (table + printed).count("on cuda:0 failed: out of memory") == 2
