"""Building HTML so that text stays text."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

STATIC = Path(__file__).with_name("static")


class Html(str):
    """Markup. Any other string is escaped when it goes into a tag."""

    def _repr_html_(self) -> str:  # how a notebook shows it
        return str(self)


def join(children: Iterable[object]) -> Html:
    """None is left out."""
    parts = (c if isinstance(c, Html) else escape(str(c)) for c in children if c is not None)
    return Html("".join(parts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """`name` may have classes, as in "li.taught". In an attribute's name, _ stands for -."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(filter(None, classes)) or None
    pairs = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("img", "input") else f"</{name}>"
    return Html(f"<{name}{pairs}>{join(children)}{end}")


def data_url(pixels: np.ndarray, form: str = "png") -> str:
    """Of uint8 (height, width) or (height, width, channels)."""
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(file, form)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"


def inline(name: str) -> Html:
    """A style sheet or script of ours."""
    text = Html((STATIC / name).read_text("utf-8"))
    return tag("style" if name.endswith(".css") else "script", text)


def document(title: str, *body: object) -> Html:
    """A page that needs no other file."""
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    styles = map(inline, ("theme.css", "vote.css", "report.css"))
    page = (
        tag("head", head, tag("title", title), *styles),
        tag("body", tag("h1", title), *body, inline("report.js")),
    )
    return Html(f"<!doctype html>{tag('html', *page, lang='en')}")
