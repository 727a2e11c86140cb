"""How a family behaves when the errors are in truth normal: the scale it settles on, and what it costs."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from robust_ext.families import Family
from robust_ext.problem import Problem


def typical_member(problem: Problem, draws: np.ndarray) -> Family:
    """The problem's family with each learned shape fixed at its posterior median."""
    medians = np.median(draws[:, problem.blocks[2]], axis=0).tolist()
    return problem.family.with_shapes(**dict(zip(problem.family.learned, medians, strict=True)))


@lru_cache(maxsize=16)
def _normal_distances(dim: int) -> tuple[np.ndarray, np.ndarray]:
    """A midpoint rule for the length of a standard normal vector."""
    low, high = max(dim**0.5 - 7, 0.0), dim**0.5 + 7
    distances = low + (np.arange(400) + 0.5) * (high - low) / 400
    log_weights = (dim - 1) * np.log(distances) - distances**2 / 2
    weights = np.exp(log_weights - log_weights.max())
    return distances, weights / weights.sum()


@lru_cache(maxsize=64)
def normal_scale(family: Family, dim: int) -> float:
    """The scale with which the family best fits standard normal errors."""
    distances, weights = _normal_distances(dim)
    best, reach = 0.0, 8.0
    for _ in range(4):
        logs = best + np.linspace(-reach, reach, 17)
        squares = np.outer(np.exp(-2 * logs), distances**2 / 2)
        best = logs[np.argmax(family.log_generator(squares, dim) @ weights - dim * logs)]
        reach /= 8
    return float(np.exp(best))


def efficiency(family: Family, dim: int, scale_learned: bool) -> float:
    """The large-sample variance of least squares over that of this family's fit, if errors are normal."""
    distances, weights = _normal_distances(dim)
    scale = normal_scale(family, dim) if scale_learned else 1.0
    pull = family.weight(distances / scale, dim) * distances
    # Stein's identity turns the mean slope of the pull into its covariance with the error.
    return float((weights @ (pull * distances)) ** 2 / (weights @ pull**2) / (weights @ distances**2))
