"""One self-contained HTML page of evaluations: figures, confusion matrix and mistakes."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from digitknn import plots
from digitknn.evaluation import Evaluation, Mistake

NEIGHBORS_SHOWN = 10
STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: auto; padding: 1rem }}
img {{ max-width: 100% }}
table {{ border-collapse: collapse }}
th, td {{ padding: .3rem .6rem; border-bottom: 1px solid #ddd; text-align: left }}
td img {{ display: block; height: 56px; max-width: none; image-rendering: pixelated }}
td span {{ display: inline-block; width: 56px; text-align: center }}
td .right {{ font-weight: bold; text-decoration: underline; color: {plots.COLOURS[0]} }}
.scroll {{ overflow-x: auto; white-space: nowrap }}
"""


def report_html(evaluations: Sequence[Evaluation]) -> str:
    links = " · ".join(
        f'<a href="#{e.method}">{e.method}: {e.errors:,} errors</a>' for e in evaluations
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>digitknn evaluation</title>'
        f"<style>{STYLE}</style><h1>digitknn evaluation</h1><p>{links}</p>"
        f"{''.join(map(_section, evaluations))}</html>"
    )


def _section(evaluation: Evaluation) -> str:
    figure, png = Figure((5.2, 5), dpi=150, layout="constrained"), io.BytesIO()
    plots.confusion_matrix(evaluation.confusion, figure.add_subplot())
    figure.savefig(png, format="png")
    facts = "".join(f"<li>{escape(line)}</li>" for line in evaluation.summary())
    shown = len(evaluation.mistakes)
    heading = "Mistakes" if shown == evaluation.errors else f"The first {shown} mistakes"
    return (
        f'<h2 id="{evaluation.method}">The {evaluation.method} method, k={evaluation.k}</h2>'
        f'<ul>{facts}</ul><img width="520" alt="Confusion matrix" src="{_data_url(png)}">'
        f'<h3>{heading}</h3><div class="scroll"><table><tr><th>Number<th>Image<th>True label'
        "<th>Answer<th>Nearest neighbours; the true label is underlined</tr>"
        f"{''.join(map(_row, evaluation.mistakes))}</table></div>"
    )


def _row(mistake: Mistake) -> str:
    number, truth, answer = mistake
    labels = "".join(
        f'<span class="{"right" * (n.label == truth)}">{n.label}</span>'
        for n in answer.neighbors[:NEIGHBORS_SHOWN]
    )
    return (
        f"<tr><td>{number}<td>{_strip(answer.image[None], 'The image')}<td>{truth}"
        f"<td>{answer.digit} ({answer.share:.0%}{', unsure' * answer.unsure})"
        f"<td>{_strip(answer.neighbor_images[:NEIGHBORS_SHOWN], 'Its neighbours')}{labels}</tr>"
    )


def _strip(images: np.ndarray, description: str) -> str:
    png = io.BytesIO()
    Image.fromarray(255 - np.hstack(list(images))).save(png, "PNG")
    return f'<img alt="{description}" src="{_data_url(png)}">'


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
