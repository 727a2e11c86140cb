"""Each row's residual, its probability of being an outlier, its weight in the fit, and its leverage."""

from __future__ import annotations

import numpy as np
from scipy import special

from robust_ext import limits, runtime
from robust_ext.efficiency import normal_scale, typical_member
from robust_ext.problem import Problem
from robust_ext.subsets import Span, Subsets, frequencies, triangle
from robust_ext.weighting import mean_error

NO_OUTLIER = 0.95  # the prior probability that normal errors hold none
ROUGH_DRAWS, ROUGH_CELLS = 128, 1_000_000  # enough for rows that come nowhere near the cut-off


def describe_rows(problem: Problem, draws: np.ndarray, present: np.ndarray) -> dict[str, np.ndarray]:
    """Columns by name. An outlier is an error too large for a normal sample (Chaloner and Brant 1988).

    A learned scale is first turned into the sd of the normal errors that the family would fit with it.
    Only rows that are `present` in the user's data can be outliers.
    """
    n, k, weights = len(problem.table), problem.n_responses, frequencies(problem)
    member = typical_member(problem, draws)
    unit = 1.0 if isinstance(problem.scale, np.ndarray) else normal_scale(member, k)
    each = -np.expm1(np.log(NO_OUTLIER) / max(weights.sum(), 1.0))
    cutoff = np.sqrt(2 * special.gammainccinv(k / 2, each)) / unit
    residual, size, probability, error = np.zeros((4, n))

    def measure(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        near = np.zeros(len(rows), bool)
        for part in limits.row_chunks(len(rows), len(points), least=256):
            block = rows[part]
            distances = problem.distances(points, block)
            residual[block] = distances.mean(axis=0)
            lengths = np.abs(distances, out=distances)
            size[block] = lengths.mean(axis=0)
            near[part] = 2 * lengths.max(axis=0) - size[block] > cutoff
            beyond = (lengths[:, near[part]] > cutoff).astype(float)
            probability[block[near[part]]], error[block[near[part]]] = beyond.mean(axis=0), mean_error(beyond)
        return rows[near]

    step = max(len(draws) // max(ROUGH_DRAWS, ROUGH_CELLS // n), 1)
    near = measure(np.arange(n), draws[::step])
    if step > 1:
        measure(near, draws)
    weight = np.where(weights > 0, member.weight(size, k), 0.0)
    order = np.argsort(weight)
    middle = weight[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]
    return {
        "residual": residual,
        "probability": probability * present,
        "probability_error": error * present,
        "weight": weight / (middle if middle > 0 else 1.0),
    }


def leverages(problem: Problem) -> np.ndarray:
    """The diagonal of the least-squares hat matrix, for one copy of each row."""
    data = Subsets(problem)
    with runtime.single_threaded_blas():
        return Span.of(triangle(data.x, data.weights))[0].leverage(data.x) * data.copy
