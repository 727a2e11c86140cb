"""Choosing a page's plots, and turning them into images."""

from __future__ import annotations

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from robust_ext import plots, runtime
from robust_ext.plots.fits import reported
from robust_ext.plots.style import FIGURE_SIZE
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from robust_ext.analysis import Report

MOST_RESPONSES = 4
_MATPLOTLIB = threading.Lock()  # its settings are global
# Text is left to the browser, which has fonts for every script. The salt makes the page repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "robust-ext", "font.size": 11}


@dataclass(frozen=True)
class Figure:
    """An image as a data URL, with its title and how to read it."""

    title: str
    caption: str
    source: str


def draw(result: Report | Posterior) -> list[Figure]:
    """The plots that suit this model."""
    chosen, figures = list(_choose(result)), []
    with runtime.progress(len(chosen), "plots") as bar:
        for title, caption, plot in chosen:
            figures.append(Figure(title, caption, _image(partial(plot, result))))
            bar.update(1)
    return figures


def _choose(result: Report | Posterior) -> Iterator[tuple[str, str, Callable[..., object]]]:
    model = reported(result).model
    responses, slopes = model.response_names, model.column_names[model.problem.intercept :]
    if len(responses) > 1:
        caption = "An outlier is judged on all the responses together, so it may lie inside an ellipse."
        for first in range(0, min(len(responses), MOST_RESPONSES), 2):
            pair = responses[min(first, len(responses) - 2) :][:2]
            yield " and ".join(pair), caption, partial(plots.ellipses, responses=pair)
    if slopes or len(responses) == 1:
        caption = "Rows far from the line are badly fitted. Any bands are 95% intervals for the mean."
        for response in responses[:MOST_RESPONSES]:
            yield f"The fit to {response}", caption, partial(plots.fit, response=response)
    if not isinstance(result, Posterior):
        yield from _evidence(result, slopes)
    yield "Residuals against the family", "Points near the line agree with the family used.", plots.qq
    yield "The slowest parameter's chains", "Chains that have converged look alike.", plots.trace


def _evidence(report: Report, slopes: tuple[str, ...]) -> Iterator[tuple[str, str, Callable[..., object]]]:
    """The plots behind a verdict."""
    model = report.normal.model
    name = _most_disputed(report)
    if len(model.predictors) > 1 and name in slopes and report.robust_needed:
        yield (
            f"The fit along {name}",
            "The slope on which the normal and the reported fit differ most.",
            partial(plots.fit, x=name),
        )
    yield (
        "Influence of each row",
        "How far deleting one row moves a coefficient. Outliers in a group can hide one another here.",
        plots.influence,
    )
    if slopes:
        yield "Residual against leverage", "Rows far out in both can bend a fit.", plots.residual_leverage
    if model.coefficient_names:
        yield "Estimates by family", "Every family is fitted to every row.", plots.estimates
    yield (
        "Sensitivity to one more row",
        "A curve that keeps rising means that one row can move the estimate without limit.",
        partial(plots.sensitivity, name=name),
    )


def _most_disputed(report: Report) -> str:
    """The slope, or failing that the parameter, that differs most between the normal and the reported fit."""
    model = report.normal.model
    normal, robust = report.normal.coefficients, report.posterior.coefficients
    gaps = np.abs(normal.mean(axis=0) - robust.mean(axis=0)) / robust.std(axis=0)
    gaps[:, np.isin(model.X[:1000], (0, 1)).all(axis=0)] *= 1e-6  # the intercept and dummies plot poorly
    return model.names[int(gaps.argmax()) if gaps.size else 0]


def _image(plot: Callable[..., object]) -> str:
    import matplotlib.figure
    import matplotlib.style

    svg = io.BytesIO()
    with _MATPLOTLIB, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = matplotlib.figure.Figure(figsize=FIGURE_SIZE, layout="constrained")
        plot(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
