"""Rows whose predictors lie apart from the rest, by the forward search of Billor, Hadi and Velleman (2000).

The responses play no part, so a test on these rows alone pays nothing for their having been chosen.
"""

from __future__ import annotations

import numpy as np

from robust_ext.subsets import Span, tail_probability, thinned, triangle

LEVEL = 0.01  # the chance of a remote row among normal predictors, in a large sample
MOST_STEPS = 8


def remoteness(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared distance from the medians, and which columns count: indicators do not."""
    sample = x[thinned(weights)]
    centre = np.median(sample, axis=0)
    spread = 1.4826 * np.median(np.abs(sample - centre), axis=0)
    standard = (x - centre) / np.where(spread > 0, spread, np.inf)
    return np.einsum("ij,ij->i", standard, standard), spread > 0


def remote_rows(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Grow the central half of the rows until those left outside are all significantly far from it."""
    squares, columns = remoteness(x, weights)
    x, total = x[:, columns], weights.sum()
    if not 0 < x.shape[1] < total - 2:
        return np.zeros(0, np.intp)
    order = np.argsort(squares)
    middle = order[np.searchsorted(np.cumsum(weights[order]), (total + x.shape[1] + 1) / 2)]
    outside = np.flatnonzero((squares > squares[middle] * (1 + 1e-9)) & (weights > 0))
    for _ in range(MOST_STEPS):
        inside = weights.copy()
        inside[outside] = 0.0
        count = inside.sum()
        centred = x - inside @ x / count
        span = Span.of(triangle(centred, inside))[0]
        distances = span.leverage(centred[outside]) * (count - 1) / (1 + 1 / count)
        far = total * tail_probability(distances, np.array(count - 1), max(span.whitener.shape[1], 1)) < LEVEL
        outside = outside[far]
        if far.all() or not far.any():
            break
    return outside
