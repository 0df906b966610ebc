"""The page's canvas in a notebook cell, for hosted notebooks that cannot reach `digitknn draw`."""

import base64
from pathlib import Path

import anywidget
import traitlets

STATIC = Path(__file__).with_name("static")


class DrawingPad(anywidget.AnyWidget):
    """Observe `drawing`, and pass `png` to `Recognizer.read`."""

    _esm = "".join((STATIC / name).read_text("utf-8") for name in ("pad.js", "widget.js"))
    drawing = traitlets.Unicode().tag(sync=True)  # a data URL, or empty

    @property
    def png(self) -> bytes:
        return base64.b64decode(self.drawing.partition(",")[2])
