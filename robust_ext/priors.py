"""Priors: immutable descriptions of densities, which the core evaluates."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext import checks

__all__ = [
    "LKJ",
    "Flat",
    "Gamma",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "InverseWishart",
    "Jeffreys",
    "LogNormal",
    "MultivariateNormal",
    "Normal",
    "Prior",
    "ScalarPrior",
    "StudentT",
    "Uniform",
    "from_dict",
]

Kernel = tuple[str, float, float, float]


class Prior:
    """The base of all priors: a value that is compared, hashed, saved and printed by its arguments."""

    _arguments: tuple[str, ...] = ()

    def _store(self, **arguments: Any) -> None:
        vars(self).update(arguments, _arguments=tuple(arguments))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    @property
    def proper(self) -> bool:
        """Whether the density integrates to one."""
        return True

    def to_dict(self) -> dict[str, Any]:
        """A description in JSON types, which `from_dict` turns back into the prior."""
        description: dict[str, Any] = {"prior": type(self).__name__}
        for name in self._arguments:
            value = getattr(self, name)
            description[name] = value.to_dict() if isinstance(value, Prior) else np.asarray(value).tolist()
        return description

    @cached_property
    def _identity(self) -> str:
        return repr(self.to_dict())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Callable[..., Prior], tuple[Any, ...]]:
        return from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(_show(getattr(self, name)) for name in self._arguments)})"


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(_show, value))}]" if value.size <= 16 else f"<array {value.shape}>"
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else repr(value)


class ScalarPrior(Prior):
    """A prior on one number: a kernel, renormalised to its support."""

    _domain: tuple[float, float] = (-math.inf, math.inf)
    _truncation: tuple[float, float] | None = None
    kernel: Kernel
    """(kind, a, b, df), as the core reads it."""

    def _define(self, kind: str, a: float = 0.0, b: float = 0.0, df: float = 0.0) -> None:
        vars(self)["kernel"] = (kind, a, b, df)

    @property
    def support(self) -> tuple[float, float]:
        """The interval outside which the density is zero."""
        return self._truncation or self._domain

    @property
    def proper(self) -> bool:
        """Whether the density integrates to one."""
        kind = self.kernel[0]
        low, high = self.support
        if kind == "flat":
            return -math.inf < low and high < math.inf
        return kind != "jeffreys" or (low > 0 and high < math.inf)

    def truncated(self, low: float | None = None, high: float | None = None) -> Self:
        """This prior, cut to the part of its support between `low` and `high` and renormalised."""
        start, end = self.support
        if low is not None:
            start = max(start, checks.number("low", low, infinite=True))
        if high is not None:
            end = min(end, checks.number("high", high, infinite=True))
        if (start, end) == self.support:
            return self
        result = object.__new__(type(self))
        vars(result).update(vars(self), _truncation=(start, end))
        for cached in ("_identity", "log_mass", "median"):
            vars(result).pop(cached, None)
        if not start < end or result.log_mass == -math.inf:
            raise ValueError(f"{self!r} has no mass between low={low} and high={high}")
        return result

    @cached_property
    def log_mass(self) -> float:
        """The log of the mass that the untruncated kernel gives to the support; 0 if improper."""
        if not self.proper:
            return 0.0
        low, high = self.support
        if self.kernel[0] == "flat":
            mass = high - low
        elif self.kernel[0] == "jeffreys":
            mass = math.log(high) - math.log(low)
        else:
            _, start, end = self._tail_probabilities()
            mass = abs(end - start)
        return math.log(mass) if mass > 0 else -math.inf

    @cached_property
    def median(self) -> float:
        """The median; NaN if the prior is improper."""
        if not self.proper:
            return math.nan
        low, high = self.support
        if self.kernel[0] == "flat":
            return low / 2 + high / 2
        if self.kernel[0] == "jeffreys":
            return math.sqrt(low) * math.sqrt(high)
        upper, start, end = self._tail_probabilities()
        middle = _tail_quantile(self.kernel, (start + end) / 2, upper)
        # Vague priors, such as InverseGamma(0.001, 0.001), have medians at the edge of the floats.
        return min(max(middle, math.nextafter(low, high)), math.nextafter(high, low))

    def _tail_probabilities(self) -> tuple[bool, float, float]:
        """The kernel's mass beyond each end of the support, in whichever tail keeps more digits."""
        low, high = self.support
        upper = _tail(self.kernel, low, False) > 0.5
        return upper, _tail(self.kernel, low, upper), _tail(self.kernel, high, upper)

    def _cuts(self) -> dict[str, float]:
        ends = zip(("low", "high"), self.support, self._domain, strict=True)
        return {name: end for name, end, natural in ends if end != natural}

    def to_dict(self) -> dict[str, Any]:
        """A description in JSON types, which `from_dict` turns back into the prior."""
        cuts = self._cuts()
        return super().to_dict() | ({"truncated": cuts} if cuts else {})

    def __repr__(self) -> str:
        cuts = ", ".join(f"{name}={_show(end)}" for name, end in self._cuts().items())
        return super().__repr__() + (f".truncated({cuts})" if cuts else "")


def _tail(kernel: Kernel, x: float, upper: bool) -> float:
    """The kernel's mass below `x`, or above it if `upper`."""
    kind, a, b, df = kernel
    lowest = -math.inf if kind in ("normal", "student") else 0.0
    if x <= lowest or x == math.inf:
        return float(upper == (x <= lowest))
    if kind in ("normal", "student", "log_normal"):
        z = ((math.log(x) if kind == "log_normal" else x) - a) / (b if upper else -b)
        if kind != "student" or z == 0:
            return math.erfc(z / math.sqrt(2)) / 2

    from scipy import special

    if kind == "student":
        return float(special.stdtr(df, -z))
    incomplete = special.gammaincc if upper == (kind == "gamma") else special.gammainc
    return float(incomplete(a, b * x if kind == "gamma" else b / x))


def _tail_quantile(kernel: Kernel, mass: float, upper: bool) -> float:
    """The inverse of `_tail`."""
    from scipy import special

    kind, a, b, df = kernel
    with np.errstate(all="ignore"):
        if kind in ("gamma", "inverse_gamma"):
            inverse = special.gammainccinv if upper == (kind == "gamma") else special.gammaincinv
            return float(inverse(a, mass) / b if kind == "gamma" else b / inverse(a, mass))
        z = special.stdtrit(df, mass) if kind == "student" and mass != 0.5 else special.ndtri(mass)
        x = a + (-b if upper else b) * z
        return float(np.exp(x) if kind == "log_normal" else x)


class _Positive(ScalarPrior):
    _domain = (0.0, math.inf)


class Flat(ScalarPrior):
    """A constant density: improper, unless truncated on both sides."""

    def __init__(self) -> None:
        self._define("flat")


class Jeffreys(_Positive):
    """The improper density 1/scale, or |S|^(-(k+1)/2) on a scatter matrix. It ignores units."""

    def __init__(self) -> None:
        self._define("jeffreys")


class Uniform(ScalarPrior):
    """The uniform distribution between `low` and `high`."""

    low: float
    high: float

    def __init__(self, low: float, high: float) -> None:
        self._store(low=checks.number("low", low), high=checks.number("high", high))
        if not self.low < self.high:
            raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g})")
        vars(self)["_domain"] = (self.low, self.high)
        self._define("flat")


class Normal(ScalarPrior):
    """The normal distribution."""

    mean: float
    sd: float

    def __init__(self, mean: float = 0.0, sd: float = 1.0) -> None:
        self._store(mean=checks.number("mean", mean), sd=checks.positive("sd", sd))
        self._define("normal", self.mean, self.sd)


class StudentT(ScalarPrior):
    """Student's t distribution, shifted by `loc` and stretched by `scale`."""

    df: float
    loc: float
    scale: float

    def __init__(self, df: float, loc: float = 0.0, scale: float = 1.0) -> None:
        self._store(
            df=checks.positive("df", df), loc=checks.number("loc", loc), scale=checks.positive("scale", scale)
        )
        self._define("student", self.loc, self.scale, self.df)


class HalfNormal(_Positive):
    """The positive half of a normal distribution with sd `scale`."""

    scale: float

    def __init__(self, scale: float = 1.0) -> None:
        self._store(scale=checks.positive("scale", scale))
        self._define("normal", 0.0, self.scale)


class HalfStudentT(_Positive):
    """The positive half of Student's t distribution; `df=1` is the half-Cauchy."""

    df: float
    scale: float

    def __init__(self, df: float, scale: float = 1.0) -> None:
        self._store(df=checks.positive("df", df), scale=checks.positive("scale", scale))
        self._define("student", 0.0, self.scale, self.df)


class Gamma(_Positive):
    """The gamma distribution, with mean shape / rate."""

    shape: float
    rate: float

    def __init__(self, shape: float, rate: float) -> None:
        self._store(shape=checks.positive("shape", shape), rate=checks.positive("rate", rate))
        self._define("gamma", self.shape, self.rate)


class InverseGamma(_Positive):
    """The distribution of 1 / Gamma(shape, rate=scale)."""

    shape: float
    scale: float

    def __init__(self, shape: float, scale: float) -> None:
        self._store(shape=checks.positive("shape", shape), scale=checks.positive("scale", scale))
        self._define("inverse_gamma", self.shape, self.scale)


class LogNormal(_Positive):
    """The distribution of exp(Normal(mu, sigma))."""

    mu: float
    sigma: float

    def __init__(self, mu: float = 0.0, sigma: float = 1.0) -> None:
        self._store(mu=checks.number("mu", mu), sigma=checks.positive("sigma", sigma))
        self._define("log_normal", self.mu, self.sigma)


class MultivariateNormal(Prior):
    """A joint normal prior on all the coefficients, in the order of their names."""

    mean: NDArray[np.float64]
    cov: NDArray[np.float64]

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self._store(
            mean=np.atleast_1d(checks.finite_array("mean", mean)), cov=checks.positive_definite("cov", cov)
        )
        if self.mean.shape != self.cov.shape[:1]:
            raise ValueError(f"mean has shape {self.mean.shape}, but cov has {len(self.cov)} rows")


class InverseWishart(Prior):
    """The inverse Wishart prior on a k x k scatter matrix, with mean scale / (df - k - 1)."""

    df: float
    scale: NDArray[np.float64]

    def __init__(self, df: float, scale: ArrayLike) -> None:
        self._store(df=checks.positive("df", df), scale=checks.positive_definite("scale", scale))
        if self.df <= len(self.scale) - 1:
            raise ValueError(f"df must exceed {len(self.scale) - 1}, one less than the size of scale")


class LKJ(Prior):
    """A prior on a scatter matrix (Lewandowski, Kurowicka and Joe 2009).

    The correlation matrix R has density |R|^(eta - 1), and each scale follows `scale_prior`.
    """

    _DEFAULT_SCALE: ClassVar[ScalarPrior] = Jeffreys()
    eta: float
    scale_prior: ScalarPrior

    def __init__(self, eta: float = 1.0, scale_prior: ScalarPrior = _DEFAULT_SCALE) -> None:
        if not isinstance(scale_prior, ScalarPrior):
            raise TypeError(f"scale_prior must be a prior on one number, not {scale_prior!r}")
        self._store(eta=checks.positive("eta", eta), scale_prior=scale_prior.truncated(low=0))

    @property
    def proper(self) -> bool:
        """Whether the density integrates to one."""
        return self.scale_prior.proper


def from_dict(description: Mapping[str, Any]) -> Prior:
    """The prior that `Prior.to_dict` described."""
    arguments: dict[str, Any] = {
        name: from_dict(value) if name == "scale_prior" else value for name, value in description.items()
    }
    kind, cuts = arguments.pop("prior", None), arguments.pop("truncated", None)
    if kind not in __all__ or kind in ("Prior", "ScalarPrior", "from_dict"):
        raise ValueError(f"{kind!r} is not a known prior")
    prior = globals()[kind](**arguments)
    return prior.truncated(**cuts) if cuts else prior
