"""Estimates, chains and residuals of fitted models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from robust_ext.comparison import Comparison
from robust_ext.plots import points, style
from robust_ext.plots.fits import median_member, outliers_of, position, reported
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from robust_ext.analysis import Report

MOST_COEFFICIENTS = 6
_TRACED_DRAWS = 1000
_EXACT_QUANTILES = 400


def estimates(result: Report | Comparison, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each family's mean and 95% interval for the coefficient `name`.

    Without a name, the coefficients on which the families differ most, in the chosen family's sds.
    """
    comparison = getattr(result, "comparison", result)
    if not isinstance(comparison, Comparison):
        raise TypeError(f"result must come from analyze() or compare(), not be a {type(result).__name__}")
    families, names = comparison.estimates.index, list(comparison.estimates.columns)
    tables = np.array([comparison.estimates, comparison.lower, comparison.upper])  # 3, family, coefficient
    if name is not None or len(names) == 1:
        column = 0 if name is None else position("coefficient", name, names)
        ax = style.prepare(ax, f"{names[column]}: mean and 95% interval", "")
        for row in range(len(families)):
            _draw_intervals(ax, tables[:, row, [column]], np.array([row]), row)
        style.name_heights(ax, families)
        return ax

    best = comparison.best_label
    tables = (tables - comparison.estimates.loc[best].to_numpy()) / comparison.sds.loc[best].to_numpy()
    shown = np.sort(np.argsort(-np.ptp(tables[0], axis=0))[:MOST_COEFFICIENTS])
    ax = style.prepare(ax, f"mean and 95%, in sds from {best}", "")
    offsets = (np.arange(len(families)) - (len(families) - 1) / 2) * 0.75 / len(families)
    for row, family in enumerate(families):
        _draw_intervals(ax, tables[:, row, shown], np.arange(len(shown)) + offsets[row], row, family)
    style.name_heights(ax, [names[column] for column in shown])
    style.reference_line(ax, x=0)
    style.compress_tails(ax, "x", tables[:, :, shown])
    style.legend(ax)
    return ax


def _draw_intervals(ax: Axes, values: np.ndarray, heights: np.ndarray, place: int, label: str = "") -> None:
    means, lower, upper = values
    look = style.marker_style(place)
    ax.hlines(heights, lower, upper, look["color"], linewidth=1.2)
    ax.plot(means, heights, linestyle="none", markersize=4.5, label=style.literal(label, 40), **look)


def trace(result: Report | Posterior, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One parameter's chains, end to end; by default the parameter with the least effective sample size."""
    posterior = reported(result)
    summary = posterior.summary()
    if name is None:
        name = summary["ess_bulk"].fillna(0).idxmin()
    draws, checked = posterior[name], summary.loc[name]
    label = f"draw, chain after chain (R-hat {checked['r_hat']:.3f}, bulk ESS {checked['ess_bulk']:,.0f})"
    ax = style.prepare(ax, label, name)
    length = draws.shape[1]
    steps = np.arange(0, length, -(-length // _TRACED_DRAWS))
    for chain, values in enumerate(draws):
        ax.plot(chain * length + steps, values[steps], lw=0.5, color=(style.BLUE, style.ORANGE)[chain % 2])
    ax.set_xlim(0, draws.size)
    return ax


def qq(result: Report | Posterior, *, ax: Axes | None = None) -> Axes:
    """The standardised residuals, or Mahalanobis distances, against the fitted family's quantiles."""
    posterior = reported(result)
    model, observed = posterior.model, posterior.distances().to_numpy()
    weights = np.ones(len(observed)) if model.weights is None else model.weights
    rows = np.argsort(observed)
    rows = rows[weights[rows] > 0]
    below = (np.cumsum(weights[rows]) - weights[rows] / 2) / weights.sum()
    expected, observed = _quantiles(posterior, below), observed[rows]

    what = "residual / scale" if model.y.ndim == 1 else "Mahalanobis distance"
    ax = style.prepare(ax, f"quantile of {model.family!r}", what)
    line = np.sinh(np.linspace(np.arcsinh(expected[0]), np.arcsinh(expected[-1]), 200))  # a log axis bends it
    ax.plot(line, line, color=style.BLUE, label="expected", zorder=2.2)
    ranks = np.full(len(weights), -1)
    ranks[rows] = np.arange(len(rows))
    outliers = ranks[outliers_of(result)]
    outliers = outliers[outliers >= 0]
    points.draw_rows(ax, expected, observed, outliers)
    style.compress_tails(ax, "x", expected)
    style.compress_tails(ax, "y", observed)
    style.legend(ax)
    points.name_rows(ax, expected, observed, model.index[rows], outliers)
    return ax


def _quantiles(posterior: Posterior, below: np.ndarray) -> np.ndarray:
    """Quantiles of the fitted errors at increasing probabilities. Many are interpolated in the log odds."""
    member = median_member(posterior)
    below = np.clip(below, 1e-15, 1 - 1e-15)
    log_odds = np.log(below / (1 - below))
    knots = (
        log_odds
        if len(below) <= _EXACT_QUANTILES
        else np.linspace(log_odds[0], log_odds[-1], _EXACT_QUANTILES)
    )
    chances = 1 / (1 + np.exp(-knots[None]))
    exact = member.ppf(chances) if posterior.model.y.ndim == 1 else member.radius(1 - chances)
    return np.interp(log_odds, knots, np.clip(exact[0], -1e100, 1e100))
