"""Imports run one way, from the commands down to the plumbing."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "digitknn"
# A part may import only parts of earlier layers.
LAYERS = [
    {"errors"},
    {"_utils"},
    {"devices"},
    {"search", "voting", "preprocessing", "shape"},
    {"datasets"},
    {"recognition", "knn", "estimators"},
    {"reading"},
    {"recognizer"},
    {"batches"},
    {"plots"},
    {"evaluation", "explain", "benchmark", "teaching"},
    {"reports"},
    {"web"},
    {"cli"},
    {"__init__", "__main__"},
]
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}


def parts_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "digitknn")


@pytest.mark.parametrize(
    "part", sorted({path.stem for path in PACKAGE.iterdir()} - {"__pycache__"})
)
def test_imports_only_what_lies_below(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    imported = {other for path in files for other in parts_imported_by(path)} - {part}
    assert {other for other in imported if LAYER_OF[other] >= LAYER_OF[part]} == set()


def test_no_modules_import_each_other_in_a_circle():
    """Not even inside a function, or only for types."""
    imports = {}
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        imports[name] = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert "digitknn.knn" in graphlib.TopologicalSorter(imports).static_order()
