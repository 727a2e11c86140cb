"""Fits drawn over their data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from robust_ext import checks, prediction
from robust_ext.plots import points, style
from robust_ext.plots.fits import (
    Fit,
    central_coefficients,
    fits_of,
    median_member,
    outliers_of,
    position,
    reported,
)
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from robust_ext.analysis import Report

_BAND_DRAWS = 2000
_SIMULATED_ERRORS = 50_000


def fit(
    result: Report | Posterior,
    x: str | ArrayLike | None = None,
    response: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The data with the robust and the normal fit, and the outliers named.

    One predictor gives lines with 95% bands, and none gives levels across the rows. Several give observed
    against fitted values, or lines along the column `x` with the other columns held at their means.
    For a polynomial or spline in one variable, give that variable's values as `x` to see the curves.
    """
    model, fits, outliers = reported(result).model, fits_of(result), outliers_of(result)
    which = 0 if response is None else position("response", response, model.response_names)
    name, X = model.response_names[which], model.X
    y = _responses(fits[0].posterior)[:, which]
    if model.offset is not None:
        name += " less the offset"
    first = int(model.problem.intercept)
    slopes = model.column_names[first:]
    coefficients = central_coefficients(fits[0].posterior)[which]
    if x is None and len(model.predictors) == 1 and len(slopes) > 1 and model.predictors[0] in slopes:
        x = pd.Series(
            X[:, model.column_names.index(model.predictors[0])], model.index, name=model.predictors[0]
        )
    if not (x is None or isinstance(x, str)):
        across = _by_row(x, model.index)
        ax = style.prepare(ax, getattr(x, "name", None) or "x", name)
        rows = _spread_over(across, 300)
        _draw_lines(ax, fits, which, across[rows], X[rows])
    elif x is None and not slopes:
        across, ax = np.arange(1.0, len(y) + 1), style.prepare(ax, "position in the data", name)
        _draw_lines(ax, fits, which, across[[0, -1]], np.ones((2, first)))
        ax.locator_params(axis="x", integer=True)
    elif x is None and len(slopes) > 1:
        across, ax = X @ coefficients, style.prepare(ax, f"fitted {name}", name)
        _draw_fitted(ax, fits, which, across)
    else:
        column = first + (0 if x is None else position("column", x, slopes))
        across, centre = X[:, column], X.mean(axis=0)
        others = np.where(np.arange(len(centre)) == column, 0, coefficients)
        y = y - (X @ others - centre @ others)
        ylabel = f"{name}, other columns at their means" if len(slopes) > 1 else name
        ax = style.prepare(ax, model.column_names[column], ylabel)
        design = np.tile(centre, (60, 1))
        design[:, column] = np.linspace(across.min(), across.max(), len(design))
        _draw_lines(ax, fits, which, design[:, column], design)

    shown = points.pinned(y, outliers)
    points.draw_rows(ax, across, shown, outliers)
    if model.relative_scale is not None and len(y) <= points.MANY_POINTS // 10:
        ax.vlines(across, shown - model.relative_scale, shown + model.relative_scale, style.GREY, lw=0.6)
    if (shown != y).any():
        _keep_to(ax, shown.min() - 0.08 * np.ptp(shown), shown.max() + 0.08 * np.ptp(shown))
    style.legend(ax)
    points.name_rows(ax, across, shown, model.index, outliers, np.where(shown != y, y, np.nan))
    return ax


def _by_row(x: ArrayLike, index: pd.Index) -> np.ndarray:
    """A value for each row of the model. A Series may also hold rows that the model dropped."""
    if isinstance(x, pd.Series) and not x.index.equals(index):
        x = x.reindex(index)
    values = checks.finite_array("x", x)
    if values.shape != index.shape:
        raise ValueError(f"x must have a value for each of the {len(index):,} rows, not shape {values.shape}")
    return values


def _spread_over(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most `most` values, in increasing order, evenly spread where they can be."""
    order = np.argsort(values)
    if len(values) <= most:
        return order
    return order[np.unique(np.searchsorted(values[order], np.linspace(values.min(), values.max(), most)))]


def _keep_to(ax: Axes, low: float, high: float) -> None:
    """Set the vertical limits, and say which fits a wild row has carried out of sight."""
    ax.set_ylim(low, high)
    for line in ax.lines:
        heights = np.asarray(line.get_ydata())
        if not ((low < heights) & (heights < high)).any():
            line.set_label(f"{line.get_label()} (off the scale)")


def _responses(posterior: Posterior) -> np.ndarray:
    model = posterior.model
    return (model.y if model.offset is None else model.y - model.offset).reshape(len(model.y), -1)


def _draw_lines(ax: Axes, fits: list[Fit], response: int, grid: np.ndarray, design: np.ndarray) -> None:
    for each in fits:
        draws = prediction.thinned(each.posterior.draws, _BAND_DRAWS)
        lines = each.posterior.model.problem.split(draws)[0][:, response] @ design.T
        lower, upper = np.quantile(lines, [0.025, 0.975], axis=0)
        ax.fill_between(grid, lower, upper, color=each.look["color"], alpha=0.12, linewidth=0)
        ax.plot(grid, design @ central_coefficients(each.posterior)[response], zorder=2.2, **each.look)


def _draw_fitted(ax: Axes, fits: list[Fit], response: int, fitted: np.ndarray) -> None:
    ends = [fitted.min(), fitted.max()]
    ax.plot(ends, ends, zorder=2.2, **fits[0].look)
    shown = _spread_over(fitted, 100)
    for other in fits[1:]:
        values = other.posterior.model.X[shown] @ central_coefficients(other.posterior)[response]
        ax.plot(fitted[shown], values, "k+", markersize=5, zorder=2.1, label=other.look["label"])


def ellipses(
    result: Report | Posterior,
    responses: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Two responses, by default the first two, with the ellipse that holds `level` of each fit's errors.

    With predictors, the points are the reported fit's residuals.
    """
    main = reported(result)
    model, names, level = main.model, main.model.response_names, checks.probability("level", level)
    chosen = names[:2] if responses is None else responses
    if isinstance(chosen, str) or len(set(chosen)) != 2 or len(chosen) != 2:
        raise ValueError(f"ellipses need two responses, not {checks.listing(np.atleast_1d(chosen))}")
    pair = [position("response", name, names) for name in chosen]
    has_slopes = len(model.column_names) > model.problem.intercept
    removed = central_coefficients(main)[pair] * has_slopes
    x, y = (_responses(main)[:, pair] - model.X @ removed.T).T
    ax = style.prepare(ax, *(f"residual of {name}" if has_slopes else name for name in chosen))

    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.array([np.cos(angles), np.sin(angles)])
    for each in fits_of(result):
        centre = (central_coefficients(each.posterior)[pair] - removed) @ model.X.mean(axis=0)
        root = np.linalg.cholesky(each.posterior.scatter().to_numpy()[np.ix_(pair, pair)])
        if model.relative_scale is not None:
            root *= np.median(model.relative_scale)
        outline = centre[:, None] + _pair_radius(each.posterior, level) * root @ circle
        (line,) = ax.plot(*outline, zorder=2.2, **each.look)
        line.set_label(f"{level * 100:g}%: {line.get_label()}")
    outliers = outliers_of(result)
    points.draw_rows(ax, x, y, outliers)
    style.legend(ax)
    points.name_rows(ax, x, y, model.index, outliers)
    return ax


def _pair_radius(posterior: Posterior, level: float) -> float:
    """The radius within which two coordinates of a standard error fall with probability `level`."""
    member = median_member(posterior)
    if len(posterior.model.response_names) == 2:
        return float(member.radius(np.array([[1 - level]]))[0, 0])
    # Most families are not closed under margins, so the pair's distribution has no formula.
    errors = member.draw(np.random.default_rng(0), _SIMULATED_ERRORS)[0]
    return float(np.quantile(np.hypot(errors[:, 0], errors[:, 1]), level, method="nearest"))
