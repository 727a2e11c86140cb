"""The k-variate member of a family."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robust_ext import checks
from robust_ext.families.arrays import Seed, Size, as_shape_tuple, numbers, random_generator
from robust_ext.families.base import FamilyValue


class Multivariate:
    """An elliptical distribution with location `loc` and scatter matrix `shape`. Points are (..., k)."""

    def __init__(self, family: FamilyValue, loc: ArrayLike, shape: ArrayLike) -> None:
        self.family = family
        self.loc = np.atleast_1d(checks.finite_array("loc", loc))
        self.shape = checks.positive_definite("shape", shape)
        self.dim = len(self.shape)
        if self.loc.shape != (self.dim,):
            raise ValueError(f"loc has shape {self.loc.shape}, but shape is {self.dim} x {self.dim}")
        self._members = family._standard(self.dim)
        self._root = np.linalg.cholesky(self.shape)

    def __repr__(self) -> str:
        return f"{self.family!r}.multivariate({self.loc.tolist()}, {self.shape.tolist()})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Multivariate, (self.family, self.loc, self.shape)

    def distance(self, x: ArrayLike) -> Any:
        """The Mahalanobis distance of each point."""
        from scipy.linalg import solve_triangular

        x = numbers("x", x)
        if self.dim == 1 and x.shape[-1:] != (1,):
            x = x[..., None]
        if x.shape[-1:] != (self.dim,):
            raise ValueError(f"the last axis of x must have length {self.dim}, but x has shape {x.shape}")
        residuals = (x - self.loc).reshape(-1, self.dim)
        if residuals.size == 0:
            return np.empty(x.shape[:-1])
        whitened = solve_triangular(self._root, residuals.T, lower=True, check_finite=False)
        with np.errstate(over="ignore"):
            z = np.sqrt(np.einsum("ij,ij->j", whitened, whitened))
            far = ~np.isfinite(z)
            z[far] = np.hypot.reduce(whitened[:, far], axis=0, initial=0)
        return z.reshape(x.shape[:-1])[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """The log density."""
        return self._members.log_density(self.distance(x), 1, -np.log(self._root.diagonal()).sum())[()]

    def pdf(self, x: ArrayLike) -> Any:
        """The density."""
        return np.exp(self.logpdf(x))

    def tail_probability(self, x: ArrayLike) -> Any:
        """The probability of a point farther out than `x`."""
        return np.exp(self._members.log_tail(self.distance(x)))

    def rvs(self, size: Size = None, rng: Seed = None) -> Any:
        """Random points, of shape (*size, k). `rng` is a seed or a NumPy Generator."""
        shape = () if size is None else as_shape_tuple(size)
        errors = self._members.draw(random_generator(rng), math.prod(shape))[0]
        # The heaviest tails reach past the floats, and inf * 0 would be NaN.
        np.clip(errors, -1e300, 1e300, out=errors)
        with np.errstate(over="ignore"):
            return (errors @ self._root.T + self.loc).reshape(*shape, self.dim)
