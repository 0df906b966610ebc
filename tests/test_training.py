"""The shipped references and model belong to today's code."""

import ast
import re
from pathlib import Path

import pytest

from scripts.training import fingerprint

ROOT = Path(__file__).parents[1]


def test_the_stages_are_those_that_the_model_was_made_with():
    assert fingerprint.changed_kinds() == [], "train again: see docs/pictures.md"


def test_a_changed_stage_is_noticed(monkeypatch):
    monkeypatch.setattr("digitknn.preprocessing.rendering.PEN", 0.125)
    assert fingerprint.changed_kinds()


def test_training_and_the_tests_pictures_know_nothing_of_each_other():
    sources = [path.read_text() for path in ROOT.glob("scripts/training/*.py")]
    assert not any(re.search(r"\btests\b", source) for source in sources)
    users = {
        path.name for path in ROOT.glob("tests/*.py") if "scripts.training" in path.read_text()
    }
    assert users == {"test_training.py"}


@pytest.mark.parametrize("folder", ["preprocessing", "recognition", "reading"])
def test_thresholds_have_names(folder):
    """No fraction stands inside a function, but for a half and the guards against dividing by 0."""
    unnamed = [
        (path.name, node.lineno)
        for path in ROOT.glob(f"digitknn/{folder}/**/*.py")
        for function in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Constant) and isinstance(node.value, float)
        if node.value % 0.5 > 1e-6
    ]
    assert unnamed == []
