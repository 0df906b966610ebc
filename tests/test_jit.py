"""Numba's cache never serves old or damaged code."""

import subprocess
import sys

KERNEL = """
from digitknn._utils.jit import kernel
from part import number

@kernel
def answer():
    return number()

print(answer(), sum(answer.stats.cache_hits.values()))
"""
PART = "from digitknn._utils.jit import inline\n@inline\ndef number():\n    return {}\n"


def test_a_changed_or_damaged_file_recompiles(tmp_path, monkeypatch):
    def run():
        command = [sys.executable, "-B", tmp_path / "kernel.py"]
        return subprocess.check_output(command, text=True).split()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "part.py").write_text(PART.format(1))
    assert (run(), run()) == (["1", "0"], ["1", "1"])
    (tmp_path / "part.py").write_text(PART.format(2))
    assert run() == ["2", "0"]
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(b"")
        assert (run(), run()) == (["2", "0"], ["2", "1"])


def test_says_once_that_it_compiles_and_only_when_it_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    another = "@kernel\ndef other():\n    return 0\n\nother()\n"
    (tmp_path / "kernel.py").write_text(KERNEL + another)
    (tmp_path / "part.py").write_text(PART.format(1))
    command = [sys.executable, "-B", tmp_path / "kernel.py"]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    (line,) = first.stderr.splitlines()
    assert line.startswith("Compiling") and second.stderr == ""
