"""`digitknn teach`"""

from pathlib import Path

import commands
import numpy as np
import pytest
from commands import records
from hands import ODD_FORMS, drawing_of
from layouts import Sheet
from PIL import Image

from digitknn.datasets import taught

run = commands.run  # the fixture
TEACH = "teach labels.csv --examples hand --device cpu"


@pytest.fixture
def pair(run, mnist):
    sheet = Sheet(mnist[1], np.random.default_rng(0))
    sheet.write("7.5 -42", 100, 100)
    Image.fromarray(sheet.scan(tilt=0)).save("pair.png")


def stored():
    return sorted(path.relative_to("hand").as_posix() for path in Path("hand").glob("*/*"))


def labels():
    return "".join(name[0] for name in stored())


def test_a_misread_form_is_learned(run):
    label, form = ODD_FORMS["5 like a bolt"]
    rng, rows = np.random.default_rng(1), []
    for n in range(30):
        Path(f"{n}.png").write_bytes(drawing_of(form, rng))
        rows.append(f"{n}.png,{label}")
    Path("labels.csv").write_text("\n".join(["file,text", *rows[:10]]))
    Path("others.csv").write_text("\n".join(["file,text", *rows[10:]]))
    assert run(TEACH)[0] == 0
    (before,) = records(run("evaluate --test others.csv --json")[1])
    _, out, err = run("evaluate --test others.csv --json --examples hand")
    assert before["errors"] >= 10 and records(out)[0]["errors"] <= 4 and "taught" not in err
    assert "were taught" in run("evaluate --test labels.csv --examples hand")[2]


def test_only_checked_rows_are_learned_wherever_the_csv_lies(run, pair):
    header, first, second = run("classify --format numbers", str(Path("pair.png").resolve()))[
        1
    ].splitlines()
    Path("downloads").mkdir()
    Path("downloads/a.csv").write_text(f"{header},checked\n{first},false\n{second},true\n")
    status, out, _ = run("teach downloads/a.csv --examples hand")
    assert (status, labels()) == (0, "24") and "Learned from 1 of 1 numbers" in out


def test_teaching_twice_stores_nothing_twice(run, pair):
    Path("labels.csv").write_text("file,text\npair.png,7542\n")  # it leaves out the marks
    assert (run(TEACH)[0], labels()) == (0, "2457")
    first = stored()
    status, out, _ = run(TEACH)
    assert (status, stored()) == (0, first) and "4 were taught before" in out


def test_a_label_that_does_not_fit_is_named_and_skipped(run, pair):
    Image.new("L", (99, 99)).save("blank.png")
    Path("labels.csv").write_text("file,text\nseven.png,7\ntwo.png,20318\npair.png,5\nblank.png,1")
    status, out, err = run(TEACH)
    assert (status, labels()) == (0, "7") and "1 of 4" in out
    assert all(f"line {n}: " in err for n in (3, 4, 5)) and "'20318' does not fit" in err


def test_an_interrupted_run_loses_nothing(run, pair, monkeypatch):
    def save_two(image, file):
        if len(list(Path("hand").glob("*/*.png"))) == 2:
            raise KeyboardInterrupt
        save(image, file)

    Path("labels.csv").write_text("file,text\npair.png,7.5 -42\n")
    with monkeypatch.context() as patch:
        save = taught.save_prepared
        patch.setattr(taught, "save_prepared", save_two)
        assert run(TEACH)[0] != 0
    assert taught.load_examples(Path("hand")).labels.tolist() == [5, 7] and labels() == "57"
    assert (run(TEACH)[0], labels()) == (0, "2457")
