"""A family as a distribution. Everything here derives from its generator."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext.families.arrays import Seed, Size, as_shape_tuple, numbers, random_generator
from robust_ext.families.base import FamilyValue
from robust_ext.families.multivariate import Multivariate

_PLAIN = frozenset({float, int, np.float64})


class Family(FamilyValue):
    """An elliptical error family: an immutable value. A number fixes a shape, and a prior learns it.

    With every shape fixed it is a distribution, whose functions broadcast as SciPy's do. With
    `unit_variance=True` it is rescaled so that `scale` is the standard deviation.
    """

    def _log_generator_at_zero(self, dim: int) -> float:
        return 0.0

    @cached_property
    def _log_density_at(self) -> Callable[[float], float]:
        return self._standard(1).log_density_at

    def logpdf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The log density."""
        plain: Any = x, loc, scale
        if type(x) in _PLAIN and type(loc) in _PLAIN and type(scale) in _PLAIN:
            value, centre, spread = plain
            if 0 < spread < math.inf and -math.inf < centre < math.inf:
                z = (float(value) - float(centre)) / float(spread)
                return np.float64(self._log_density_at(z) - math.log(spread))
        scale = _scale(scale)
        if scale.ndim == 0 and 1e-100 < scale < 1e100:  # one pass over the array
            residuals = _standardise(x, loc, 1.0)
            return self._standard(1).log_density(residuals, 1 / float(scale), -math.log(scale))[()]
        result = self._standard(1).log_density(_standardise(x, loc, scale))
        result -= np.log(scale)
        return result[()]

    def pdf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The density."""
        return np.exp(self.logpdf(x, loc, scale))

    def cdf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The probability of a value below `x`."""
        return self._standard(1).cdf(_standardise(x, loc, scale))[()]

    def logcdf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The logarithm of `cdf`, accurate where that underflows or rounds to 1."""
        return self._standard(1).log_cdf(_standardise(x, loc, scale))[()]

    def sf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The probability of a value above `x`."""
        return self._standard(1).cdf(-_standardise(x, loc, scale))[()]

    def logsf(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The logarithm of `sf`, accurate where that underflows or rounds to 1."""
        return self._standard(1).log_cdf(-_standardise(x, loc, scale))[()]

    def ppf(self, q: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The quantile function, the inverse of `cdf`."""
        return _place(self._standard(1).ppf(_probabilities(q)), loc, scale)

    def isf(self, q: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The inverse of `sf`."""
        return _place(0.0 - self._standard(1).ppf(_probabilities(q)), loc, scale)

    def rvs(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, rng: Seed = None) -> Any:
        """Random draws. `rng` is a seed or a NumPy Generator."""
        shape = np.broadcast_shapes(np.shape(loc), np.shape(scale))
        if size is not None:
            needed, shape = shape, as_shape_tuple(size)
            pairs = zip(reversed(needed), reversed(shape), strict=False)
            if len(needed) > len(shape) or any(have not in (1, want) for have, want in pairs):
                raise ValueError(f"size {shape} does not match the shape {needed} of loc and scale")
        errors = self._standard(1).draw(random_generator(rng), math.prod(shape))
        return _place(errors.reshape(shape), loc, scale)

    def psi(self, x: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Any:
        """The influence function, minus the derivative of `logpdf`: a point's pull on the location."""
        z = _standardise(x, loc, scale)
        return (np.sign(z) * self._standard(1).psi(np.minimum(np.abs(z), 1e300)) / _scale(scale))[()]

    def weight(self, z: ArrayLike, dim: int = 1) -> Any:
        """psi(z) / z: the weight that a fit gives a row at the standardised distance `z`."""
        return self._standard(dim).weight(numbers("z", z))[()]

    def variance(self, dim: int = 1) -> float:
        """The variance of one coordinate at scale 1; infinite if the tail is too heavy to have one."""
        members = self._standard(dim)
        return float(members.variance()[0]) if self.tail_in(dim).moments > 2 else math.inf

    def log_generator(self, u: ArrayLike, dim: int = 1) -> Any:
        """log g(u), where the density is c |shape|^(-1/2) g(u) and u is half the squared distance."""
        u = numbers("u", u)
        if (u < 0).any():
            raise ValueError("u must not be negative")
        return self._standard(dim).log_density(np.sqrt(u), math.sqrt(2), -self.log_constant(dim))[()]

    def log_constant(self, dim: int = 1) -> float:
        """log c, the normalising constant that goes with `log_generator`."""
        return self._standard(dim).log_density_at(0) - self._log_generator_at_zero(dim)

    def multivariate(self, loc: ArrayLike, shape: ArrayLike) -> Multivariate:
        """The k-variate member with location `loc` and the k x k scatter matrix `shape`."""
        return Multivariate(self, loc, shape)


def _scale(scale: ArrayLike) -> NDArray[np.float64]:
    scale = numbers("scale", scale)
    if not ((scale > 0) & (scale < math.inf)).all():
        raise ValueError("scale must be positive and finite")
    return scale


def _location(loc: ArrayLike) -> NDArray[np.float64]:
    loc = numbers("loc", loc)
    if not np.isfinite(loc).all():
        raise ValueError("loc must be finite")
    return loc


def _probabilities(q: ArrayLike) -> NDArray[np.float64]:
    q = numbers("q", q)
    if (q < 0).any() or (q > 1).any():
        raise ValueError("q must lie between 0 and 1")
    return q


def _standardise(x: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> NDArray[np.float64]:
    z, loc, scale = numbers("x", x), _location(loc), _scale(scale)
    with np.errstate(over="ignore"):
        if loc.ndim or loc != 0:
            z = z - loc
        return z / scale if scale.ndim or scale != 1 else z


def _place(z: NDArray[np.float64], loc: ArrayLike, scale: ArrayLike) -> Any:
    loc, scale = _location(loc), _scale(scale)
    with np.errstate(over="ignore"):
        if scale.ndim or scale != 1:
            z = z * scale
        return (z + loc if loc.ndim or loc != 0 else z)[()]
