"""The docs' examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import ink_of, paint
from sheets import compose
from typer.testing import CliRunner

from digitknn.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def sample_files(tmp_path, monkeypatch, mnist):
    """The files that the examples speak of."""
    monkeypatch.chdir(tmp_path)
    images, labels = mnist[1].images, mnist[1].labels
    Path("scans/7").mkdir(parents=True)
    for name in ("seven.png", "photo.jpg", "scans/7/a.png"):
        paint(ink_of(images[0])).save(name)
    Image.fromarray(compose(mnist[1], np.random.default_rng(0), (4, 3), plain=True).grey).save(
        "sheet.jpg"
    )
    np.savetxt("test.csv", images[:50].flatten(1), "%d", ",")
    np.savetxt("train.csv", np.c_[labels[:200], images[:200].flatten(1)], "%d", ",")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, sample_files):
    Path("example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    result = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_command_examples(sample_files):
    """`draw` and `bench` have tests of their own, and `--dataset` needs the network."""
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    lines = re.findall(r"^(?:digitknn|scripts/run) ((?:evaluate|classify|tune).*)", text, re.M)
    commands = {
        tuple(shlex.split(line, comments=True)) for line in lines if "--dataset" not in line
    }
    assert len(commands) > 5
    for command in sorted(commands):
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
