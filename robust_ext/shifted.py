"""A large group of rows that are all shifted one way, by too little for any one of them to stand out.

A mixture of two parallel regressions is fitted by EM (Dempster, Laird and Rubin 1977), and its likelihood
compared with that of one.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from robust_ext.subsets import Span, Subsets, triangle

LEAST_GAIN = 10.0  # in log likelihood, with many rows to each coefficient. Set by simulation
# A skewed or flat sample also fits a mixture better, but then one part is a mere tail, or they overlap.
LEAST_SHARE, LEAST_SEPARATION = 0.1, 3.9
LEAST_ROWS, ROWS_PER_COLUMN = 20, 8
MOST_STEPS = 60


def shifted_rows(data: Subsets, kept: np.ndarray) -> tuple[np.ndarray, float] | None:
    """If the `kept` rows clearly fall into two parts, the smaller and a rough p-value. For one response."""
    weights = data.weights * kept
    total = weights.sum()
    if data.k > 1 or data.known is not None or total < LEAST_ROWS + ROWS_PER_COLUMN * data.p:
        return None
    whitener = Span.of(triangle(data.x, weights))[0].whitener

    def unexplained(values: np.ndarray) -> np.ndarray:
        return values - data.x @ (whitener @ (whitener.T @ ((weights * values) @ data.x)))

    residuals = unexplained(data.table[:, -1]) * kept
    sd = max(math.sqrt(weights @ residuals**2 / total), data.floor[0])
    residuals /= sd
    skewness = weights @ residuals**3 / total
    if abs(skewness) < math.sqrt(3 / total):
        return None
    residuals *= np.sign(skewness)
    chances, gain = special.expit(4 * residuals - 3), -math.inf
    for _ in range(MOST_STEPS):
        apart, before = unexplained(chances), gain
        share, covariance = weights @ chances / total, weights @ (chances * residuals) / total
        spread = weights @ (chances * (1 - chances + apart)) / total
        if not (0 < share < 1 and spread > 0):
            return None
        shift = covariance / spread
        scale = max(math.sqrt(max(1 - shift * covariance, 0)), data.floor[0] / sd)
        z, separation = (residuals + shift * (chances - apart)) / scale, shift / scale
        near, far = math.log1p(-share) - z**2 / 2, math.log(share) - (z - separation) ** 2 / 2
        chances = special.expit(far - near)
        gain = weights @ np.logaddexp(near, far) + total * (0.5 - math.log(scale))
        if gain < before + 0.01:
            break
    gain *= 1 - 4 * data.p / total  # each coefficient helps the parts to look distinct
    if gain < LEAST_GAIN or separation < LEAST_SEPARATION or min(share, 1 - share) < LEAST_SHARE:
        return None
    return np.flatnonzero(((chances > 0.5) == (share < 0.5)) & (weights > 0)), math.exp(-gain / 2)
