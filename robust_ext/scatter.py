"""A scatter matrix as scales and correlations, and densities carried over from the core's own form of it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def from_reported(reported: Array, k: int) -> Array:
    """(..., k, k) matrices from k scales followed by the correlations above the diagonal, row by row."""
    scales = reported[..., :k]
    i, j = np.triu_indices(k, 1)
    correlation = np.ones((*reported.shape[:-1], k, k))
    correlation[..., i, j] = correlation[..., j, i] = reported[..., k:]
    return correlation * scales[..., :, None] * scales[..., None, :]


def to_reported(scatter: Array) -> Array:
    """The inverse of `from_reported`."""
    scales = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    i, j = np.triu_indices(scatter.shape[-1], 1)
    return np.concatenate([scales, scatter[..., i, j] / scales[..., i] / scales[..., j]], axis=-1)


def carry_density(reported: Array, k: int, gradient: Array | None) -> Array:
    """What a log density gains on moving from the core's chain of regressions to scales and correlations.

    `reported` is (m, k (k + 1) / 2). `gradient`, of that shape, is carried over in place.
    """
    scatter, scales = from_reported(reported, k), reported[:, :k]
    factor = np.linalg.cholesky(scatter)
    conditional = np.diagonal(factor, axis1=1, axis2=2)
    powers = 2 * (k - np.arange(k)) - 1
    if gradient is not None:
        root = np.linalg.inv(factor).swapaxes(1, 2)
        later, earlier = np.tril_indices(k, -1)
        in_links = np.zeros_like(scatter)
        in_links[:, earlier, later] = gradient[:, :-k]
        inner = np.triu(root.swapaxes(1, 2) @ in_links, 1) * conditional[:, None, :]
        inner[:, range(k), range(k)] = (gradient[:, -k:] * conditional - powers) / 2
        in_scatter = root @ (inner + inner.swapaxes(1, 2)) @ root.swapaxes(1, 2)
        i, j = np.triu_indices(k, 1)
        gradient[:, :k] = ((in_scatter * scatter).sum(2) + k) / scales
        gradient[:, k:] = in_scatter[:, i, j] * scales[:, i] * scales[:, j]
    return np.asarray(k * np.log(scales).sum(1) - np.log(conditional) @ powers)
