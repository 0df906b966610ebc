"""Running the `digitknn` command inside the tests' own process."""

import json
import sys

import numpy as np
import pytest
import torch
from scenes import ink_of, paint

from digitknn import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, mnist):
    """Runs a command in a folder with a 7, a 2 and a table. Returns status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", type("Collector", (), {"set_threshold": id, "freeze": int}))
    images, labels = mnist[1].images, mnist[1].labels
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
