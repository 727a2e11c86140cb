"""Convergence diagnostics for any draws, from this library or not.

Draws have the shape (chain, draw, ...). Each function gives one value for each trailing index, and
NaN where a draw is not finite. The definitions are those of Vehtari et al. (2021, 2024).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext import checks
from robust_ext._core.diagnostics import statistics
from robust_ext._core.pareto import tail_shape

__all__ = ["describe", "ess_bulk", "ess_tail", "mcse_mean", "pareto_k", "pareto_smooth", "r_hat"]

STATISTICS = ("mean", "sd", "median", "lower", "upper", "mcse_mean", "ess_bulk", "ess_tail", "r_hat")
_SHORTEST_CHAIN = 4


def describe(draws: ArrayLike) -> dict[str, Any]:
    """Every statistic in one pass, by name. `lower` and `upper` bound the central 95%."""
    array = _numbers("draws", draws)
    if array.ndim == 1:
        array = array[None]
    if array.shape[0] == 0 or array.shape[1] < _SHORTEST_CHAIN:
        raise ValueError(
            f"draws must have the shape (chain, draw, ...) with at least {_SHORTEST_CHAIN} draws "
            f"in a chain, not {array.shape}"
        )
    table = statistics(array.reshape(*array.shape[:2], -1))
    return {
        name: values.reshape(array.shape[2:])[()] for name, values in zip(STATISTICS, table.T, strict=True)
    }


def ess_bulk(draws: ArrayLike) -> Any:
    """The effective sample size of the rank-normalised, split chains."""
    return describe(draws)["ess_bulk"]


def ess_tail(draws: ArrayLike) -> Any:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return describe(draws)["ess_tail"]


def r_hat(draws: ArrayLike) -> Any:
    """The larger of the rank-normalised split R-hats of the draws and of their distances from the median."""
    return describe(draws)["r_hat"]


def mcse_mean(draws: ArrayLike) -> Any:
    """The Monte Carlo standard error of the mean."""
    return describe(draws)["mcse_mean"]


def pareto_k(log_weights: ArrayLike, efficiency: float = 1.0) -> float:
    """The tail shape of importance weights: above 0.7, averages weighted by them are unreliable.

    All the weights are pooled. `efficiency` is the draws' effective size over their number.
    """
    return pareto_smooth(log_weights, efficiency)[1]


def pareto_smooth(log_weights: ArrayLike, efficiency: float = 1.0) -> tuple[NDArray[np.float64], float]:
    """The log weights with their largest replaced by a fitted Pareto tail (not normalised), and its k."""
    smoothed = _numbers("log_weights", log_weights).copy()
    if not (smoothed < np.inf).all():
        raise ValueError("log_weights must not hold NaN or +inf")
    return smoothed, tail_shape(smoothed, checks.positive("efficiency", efficiency), True)


def _numbers(name: str, value: ArrayLike) -> NDArray[np.float64]:
    try:
        return checks.aligned(np.asarray(value, dtype=float))
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of numbers") from None
