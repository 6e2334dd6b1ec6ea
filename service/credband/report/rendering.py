"""Figures and text become one HTML file that needs no other file and no network."""

import warnings
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes

from credband.errors import InputError
from credband.files import replacing

# Text stays text, so the browser draws scripts that matplotlib's font lacks. The salt fixes ids.
SVG: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "credband"}


class Panel(NamedTuple):
    title: str
    ax: Axes
    caption: str


def write_page(template: str, path: Path, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader("credband.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(image=_image, spell=format)
    page = environment.get_template(template).render(content)
    try:
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))  # a file's name need not be valid UTF-8
    except OSError as error:
        raise InputError(f"Cannot write the report {path}: {error.strerror}.") from None


def _image(ax: Axes) -> str:
    svg, figure = BytesIO(), ax.get_figure(root=True)
    assert figure is not None
    with rc_context(SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
