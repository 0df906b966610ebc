import base64
import contextlib
import http.client
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hands import drawing_of
from PIL import Image
from serving import Server

from digitknn import InputError
from digitknn.datasets.taught import Examples
from digitknn.reports.votes import vote_html
from digitknn.web.server import MAX_UPLOAD_BYTES, listen

SEVEN = drawing_of(["0 0, 4 0, 8 0", "8 0, 5.5 5, 3 10"], np.random.default_rng(0))
# As on a Windows whose registry gives the wrong types.
WITH_WRONG_TYPES = """
import mimetypes
from digitknn.cli import main
for suffix in (".html", ".css", ".js"):
    mimetypes.add_type("text/plain", suffix)
main()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("examples"), ("-c", WITH_WRONG_TYPES)) as server:
        yield server


def test_serves_the_page(server):
    status, page = server.ask("GET", "/")
    assert status == 200 and "<canvas" in page


def test_answers_as_the_library_does(server, recognizer):
    _, reply = server.ask("POST", "/api/read?k=9", SEVEN)
    (expected,), (digit,) = recognizer.read(SEVEN, k=9).digits, reply["digits"]
    assert reply["text"] == "7"
    assert base64.b64decode(digit["image"]) == expected.image.tobytes()
    assert digit["html"] == vote_html(expected)


@pytest.mark.parametrize(
    ("path", "kind"), [("", "html"), ("app.js", "javascript"), ("shared/vote.css", "css")]
)
def test_media_types_do_not_come_from_the_system(server, path, kind):
    assert server.send("GET", f"/{path}")[0].headers.get_content_type() == f"text/{kind}"


def test_other_votes_come_on_demand(server, recognizer, mnist):
    row = Image.fromarray(np.hstack(list(mnist[1].images[:3].numpy()))).resize((252, 84))
    row.save(file := io.BytesIO(), "png")
    picture = file.getvalue()
    first, second, third = map(vote_html, recognizer.read(picture).digits)
    _, reply = server.ask("POST", "/api/read?digit=1", picture)
    assert [digit["html"] for digit in reply["digits"]] == [None, second, None]
    assert server.ask("POST", "/api/vote?digit=2", picture)[1]["html"] == third
    server.ask("POST", "/api/read", SEVEN)  # as another tab would
    assert server.ask("POST", "/api/vote?digit=0", picture)[1]["html"] == first


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status"),
    [
        ("GET", "/", None, {"Host": "other.example"}, 403),
        ("POST", "/api/read", SEVEN, {"Origin": "http://other.example"}, 403),
        ("POST", "/api/read", SEVEN, {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", "/api/read", SEVEN, {"Origin": "null"}, 403),
        ("POST", "/api/read", None, {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}, 413),
        ("POST", "/api/examples?label=1", iter([bytes(900)]), {}, 413),
        ("POST", "/api/read", b"no picture", {}, 400),
        ("POST", "/api/read?k=0", SEVEN, {}, 400),
        ("POST", "/api/vote?digit=1", SEVEN, {}, 400),
        ("POST", "/api/read?method=cnn", SEVEN, {}, 400),
        ("POST", "/api/examples?label=../1", b"\1" * 784, {}, 400),
        ("POST", "/api/examples?label=1", bytes(784), {}, 400),
        ("DELETE", "/api/examples/a.png", None, {}, 400),
        ("GET", "/../server.py", None, {}, 404),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_refusals(server, method, path, body, headers, status):
    assert server.ask(method, path, body, headers)[0] == status
    assert list(server.folder.rglob("*.png")) == []


def test_a_port_in_use(server):
    with pytest.raises(InputError, match="in use; choose another with --port"):
        listen(server.port)


def test_killing_it_while_it_teaches_loses_nothing_confirmed(tmp_path, mnist):
    confirmed, enough = set(), threading.Event()

    def teach(server, images):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for image in images:
                assert server.ask("POST", "/api/examples?label=3", image.tobytes())[0] == 200
                confirmed.add(image.tobytes())
                if len(confirmed) >= 30:
                    enough.set()

    with ThreadPoolExecutor(4) as pool, Server(tmp_path) as server:
        clients = [pool.submit(teach, server, mnist[1].images[n:800:4].numpy()) for n in range(4)]
        assert enough.wait(60)
    assert [client.result() for client in clients] == [None] * 4
    examples = Examples(tmp_path)
    assert confirmed <= {example.image.tobytes() for example in examples.usable}
    assert examples.skipped == []
    (tmp_path / "3" / f".{'0' * 32}.partial").write_bytes(b"half")
    with Server(tmp_path):
        assert {path.suffix for path in tmp_path.glob("3/*")} == {".png"}
