"""The CSV of labelled numbers, as people and spreadsheets save it."""

from pathlib import Path

import pytest

from digitknn import InputError
from digitknn.datasets.numbers import holds_numbers, load_numbers


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Returns each label's file, page, text and box, and what was skipped."""
    monkeypatch.chdir(tmp_path)
    Path("batch/deep").mkdir(parents=True)
    for name in ("a.png", "here.png", "batch/a.png", "batch/=b.png", "batch/deep/c.png"):
        Path(name).touch()

    def load(text, encoding="utf-8"):
        Path("batch/labels.csv").write_bytes(text.encode(encoding))
        pages, skipped = load_numbers(Path("batch/labels.csv"))
        found = [(p.picture.as_posix(), p.page, *each[:2]) for p in pages for each in p.labels]
        return found, skipped

    return load


@pytest.mark.parametrize(
    "text",
    [
        'file,text\na.png,"-01,5"\n',
        'source,page,row,text,left,top,right,bottom,unsure,reason,error\na.png,,1,"-01,5",,,,,false',
        "\ufeffFile;Text;Checked;;\r\na.png;-01,5;TRUE;;\r\n;;;;\r\n",
        "sep=;\nMy labels\n\n text ; file ; checked\n '-01,5 ; a.png ; WAHR\n",
        'file\ttext\tnote\ra.png\t="-01,5"\r',
        'file,text\na.png,"−01,5"\nfile,text\na.png,"-01,5"\n',
    ],
)
def test_every_way_to_save_it_gives_the_same_label(load, text):
    assert load(text) == ([("batch/a.png", None, "-01,5", None)], ())
    assert holds_numbers(Path("batch/labels.csv"))


def test_paths_are_tried_beside_the_csv_and_then_here(load, tmp_path):
    found, _ = load(f"file,text\nhere.png,1\n'=b.png,2\ndeep\\c.png,3\n{tmp_path / 'a.png'},4")
    absolute = (tmp_path / "a.png").as_posix()
    assert [row[0] for row in found] == ["here.png", "batch/=b.png", "batch/deep/c.png", absolute]


def test_pages_and_boxes(load):
    found, _ = load("file,text,page,left,top,right,bottom\na.png,1,2.0,0,5,30,40\na.png,2,1")
    assert [row[1:] for row in found] == [(2, "1", (0, 5, 30, 40)), (1, "2", None)]


def test_checked_decides_and_else_unsure(load, caplog):
    rows = ["1,true,true,", "2,false,false,", "3,false,,", "4,false,true,damaged", ",false,true,"]
    body = "".join(f"a.png,{page},{row}\n" for page, row in enumerate(rows, 1))
    assert [row[2] for row in load(f"file,page,text,unsure,checked,error\n{body}")[0]] == ["1"]
    assert "2 not checked, 1 with an error, 1 with no text" in caplog.text
    assert [row[2] for row in load(f"file,page,text,unsure,other,error\n{body}")[0]] == ["2", "3"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("absent.png,1", "line 3: there is no file 'absent.png'"),
        ("a.png,1.23E+11", "line 3: the text '1.23E+11'"),
        ("a.png,02-Jan", "line 3: the text '02-Jan'"),
        ("a.png,1,maybe", "line 3: unsure must be true or false"),
        ("a.png,1,,5,5", "line 3: a box needs all"),
        ("a.png,1,,9,5,4,8", "line 3: right must be larger"),
        ("a.png,1,,1.200,5,1.300,8", "line 3: left must be a plain whole number"),
        ("a.png,1\na.png,2", "lines 3 and 4: they give one place two texts"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_count(load, row, cause):
    found, (problem,) = load(f"file,text,unsure,left,top,right,bottom\nhere.png,7\n{row}")
    assert [row[2] for row in found] == ["7"] and cause in problem


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("file,text\na.png,1,5", "utf-8", "line 2 has more cells"),
        ('file,text\na.png,"1\nhere.png,2', "utf-8", "line 2 is not valid CSV"),
        ("file,text,text\na.png,1,2", "utf-8", "two columns are named 'text'"),
        ("file,text,checked\na.png,1,false", "utf-8", "1 not checked"),
        ("file,label\na.png,1", "utf-8", "'file' and 'text'"),
        ("file,text\na.png,1", "utf-16", "UTF-8"),
        ("", "utf-8", "'file' and 'text'"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(load, text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        load(text, encoding)
