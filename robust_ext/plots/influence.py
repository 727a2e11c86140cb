"""Which rows move the estimates, and how far one more could."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from robust_ext.influence import InfluenceAnalyzer
from robust_ext.plots import points, style
from robust_ext.plots.fits import outliers_of, position, reported
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from robust_ext.analysis import Report

_STEMS = 200
_NAMED_ANYWAY = 3


def influence(result: Any, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How far each row moves the parameter `name`, or by default whichever it moves most.

    `result` is a report, whose normal fit is shown, a posterior, or what `local_influence` or
    `case_deletion` returned.
    """
    if isinstance(getattr(result, "shifts", None), pd.DataFrame):
        sizes, cause, outliers = _shifts(result.shifts, name), "", np.array([], int)
    else:
        posterior, outliers = reported(result), outliers_of(result)
        cause = " on deletion" if result is posterior else " of the normal fit"
        if result is not posterior and name is None:
            sizes = result.rows["influence"]
        else:
            analyzer = InfluenceAnalyzer(posterior if result is posterior else result.normal)
            sizes = _shifts(analyzer.case_deletion().shifts, name)
    ylabel = "largest shift" if name is None else f"shift of {name}"
    ax = style.prepare(ax, "position in the data", f"{ylabel}{cause} (sds)")
    across, heights = np.arange(1.0, len(sizes) + 1), np.nan_to_num(sizes.to_numpy(), posinf=0, neginf=0)
    largest = np.argsort(-np.abs(heights))[:_STEMS]
    ax.vlines(across[largest], 0, heights[largest], "#BBBBBB", linewidth=0.8, zorder=1)
    points.draw_rows(ax, across, heights, outliers)
    style.reference_line(ax, y=0)
    ax.locator_params(axis="x", integer=True)
    style.compress_tails(ax, "y", heights)
    style.legend(ax)
    named = pd.unique(
        np.concatenate([largest[:_NAMED_ANYWAY], outliers[np.argsort(-np.abs(heights[outliers]))]])
    )
    points.name_rows(ax, across, heights, sizes.index, named)
    return ax


def _shifts(shifts: pd.DataFrame, name: str | None) -> pd.Series:
    if name is None:
        return shifts.abs().max(axis=1)
    return shifts.iloc[:, position("parameter", name, list(shifts.columns))]


def residual_leverage(result: Report | Posterior, *, ax: Axes | None = None) -> Axes:
    """Each row's residual against its leverage. The rows that bend a fit are far out in both."""
    posterior, outliers = reported(result), outliers_of(result)
    if isinstance(result, Posterior):
        rows, label = InfluenceAnalyzer(result).rows(), "standardised residual"
    else:
        rows, label = result.rows, "residual (sds)"
    ax = style.prepare(ax, "leverage", label if posterior.model.y.ndim == 1 else "Mahalanobis distance")
    leverage, residuals = rows["leverage"].to_numpy(), np.nan_to_num(rows["residual"].to_numpy())
    points.draw_rows(ax, leverage, residuals, outliers)
    if leverage.max() > 30 * np.median(leverage) and leverage.min() > 0:
        ax.set_xscale("log")
    style.reference_line(ax, y=0)
    style.compress_tails(ax, "y", residuals)
    style.legend(ax)
    farthest = np.flatnonzero(leverage > 3 * np.median(leverage))
    farthest = farthest[np.argsort(-leverage[farthest])][:_NAMED_ANYWAY]
    named = pd.unique(np.concatenate([outliers[: points.NAMED_ROWS - len(farthest)], farthest]))
    points.name_rows(ax, leverage, residuals, rows.index, named)
    return ax


def sensitivity(result: Report | pd.DataFrame, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How far one added row moves an estimate, against that row's value.

    A report gives a curve for each family, for the parameter `name` or the first. A table from
    `sensitivity_curve` gives a curve for each column, or for the column `name`.
    """
    if isinstance(result, pd.DataFrame):
        curves = result if name is None else result.iloc[:, [position("curve", name, list(result.columns))]]
        ax = style.prepare(ax, "value of the added row", "sensitivity")
    elif hasattr(result, "sensitivity"):
        curves = result.sensitivity(name)
        ax = style.prepare(
            ax, "response of the added row", f"sensitivity of {name or result.normal.names[0]}"
        )
    else:
        raise TypeError(
            f"result must come from analyze() or sensitivity_curve(), not be a {type(result).__name__}"
        )
    for place, (label, curve) in enumerate(curves.sort_index().items()):
        # A legend would leave out a name that starts with an underscore.
        ax.plot(
            curve.index, curve.to_numpy(), label=f" {style.literal(label, 40)}", **style.line_style(place)
        )
    style.reference_line(ax, y=0)
    style.legend(ax)
    return ax
