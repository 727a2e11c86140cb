"""Filling in the page."""

from __future__ import annotations

import math
import os
from importlib import resources
from typing import TYPE_CHECKING

from robust_ext import __version__, files
from robust_ext.extras import require
from robust_ext.plots.fits import reported
from robust_ext.report import figures

if TYPE_CHECKING:
    from robust_ext.analysis import Report
    from robust_ext.posterior import Posterior

MOST_ROWS = 200


def write_report(result: Report | Posterior, path: str | os.PathLike[str]) -> None:
    """Write the verdict, if there is one, then the estimates, plots, tables and model, to one HTML file."""
    require("plot", "The HTML report")
    import jinja2

    posterior = reported(result)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["cell"] = _cell
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    with files.replacing(path) as stream:
        page = environment.from_string(template).render(
            report=None if result is posterior else result,
            posterior=posterior,
            model=posterior.model,
            figures=figures.draw(result),
            most_rows=MOST_ROWS,
            version=__version__,
        )
        stream.write(page.encode(errors="backslashreplace"))


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "–"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
