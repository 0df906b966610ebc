"""Filling the Jinja templates. They escape every value, so that text stays text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from digitknn.recognition.predictions import format_distance
from digitknn.reports.images import data_url

STATIC = Path(__file__).with_name("static")


class Html(Markup):
    """Markup that a template takes as it is, and that a notebook shows as a page."""

    def _repr_html_(self) -> str:
        return str(self)


def _static(name: str) -> Html:
    return Html((STATIC / name).read_text("utf-8"))


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["static"] = _static
_templates.filters |= {
    "thousands": "{:,}".format,
    "data_url": data_url,
    "distance": format_distance,
}


def render(template: str, /, **values: object) -> Html:
    """`template` names a file in templates/. A report's template extends report.html."""
    return Html(_templates.get_template(template).render(values))
