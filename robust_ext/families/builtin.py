"""The built-in families. Below, z is the standardised distance and k the dimension."""

from __future__ import annotations

import math

from robust_ext import checks, priors
from robust_ext._core import builtin as core
from robust_ext._core import spliced
from robust_ext._core.generator import Generator, Scaled
from robust_ext.families.base import CoreShapes
from robust_ext.families.family import Family
from robust_ext.families.shapes import Domain, Shape, Tail

_DEFAULT_DF = priors.Gamma(2, 0.1).truncated(low=1)  # Juárez and Steel (2010)


class Normal(Family):
    """Normal errors. One far point can move the estimates without bound."""

    _core = core.Normal

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail.of_power(2)


class StudentT(Family):
    """Student's t. By default `df` is learned, with a Gamma(2, 0.1) prior above 1."""

    _core = core.StudentT
    df: Shape

    def __init__(self, df: Shape = _DEFAULT_DF, *, unit_variance: bool = False) -> None:
        self._define({"df": df}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        return {"df": Domain(2 if self.unit_variance else 0)}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail("redescending", shapes[0])

    def _shown(self) -> list[str]:
        return [] if self.df == _DEFAULT_DF else super()._shown()


class Cauchy(Family):
    """Student's t with one degree of freedom."""

    def _build(self, dim: int, shapes: CoreShapes) -> Generator:
        return core.StudentT(dim, [1])

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail("redescending", 1.0)


class ExponentialPower(Family):
    """exp(-c z^(2 / (1 + delta))) (Box and Tiao 1962), with variance 1 in one dimension.

    `delta` is 0 for the normal and 1 for the double exponential, and tends to -1 for the uniform.
    """

    _core = core.ExponentialPower
    delta: Shape

    def __init__(self, delta: Shape, *, unit_variance: bool = False) -> None:
        self._define({"delta": delta}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        return {"delta": Domain(-1, 1, includes_high=True)}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail.of_power(1 if shapes[0] == 1 else 2)


class Laplace(Family):
    """The density exp(-z) / 2, whose most likely location is the median."""

    def _build(self, dim: int, shapes: CoreShapes) -> Generator:
        return Scaled(core.ExponentialPower(dim, [1]), math.sqrt(2))

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail.of_power(1)


class Logistic(Family):
    """The logistic density: smooth in the centre, with the tails of the Laplace."""

    _core = core.Logistic

    def _log_generator_at_zero(self, dim: int) -> float:
        return -math.log(4)

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail.of_power(1)


class RamsayNovick(Family):
    """The family whose psi is z exp(-a z^b) (Ramsay and Novick 1980).

    That kernel levels off above zero, so past `limit` it is continued as z^-(k + 1). The default limit
    is 50 in one dimension. In more, it is where the kernel's slope falls to that of this tail.
    """

    a: Shape
    b: Shape
    limit: float | None

    def __init__(
        self, a: Shape, b: Shape, limit: float | None = None, *, unit_variance: bool = False
    ) -> None:
        if limit is not None and checks.positive("limit", limit) > 1e100:
            raise ValueError(f"limit must be at most 1e100, not {limit:g}")
        self._define({"a": a, "b": b}, unit_variance, limit=None if limit is None else float(limit))

    def _domains(self, dim: int) -> dict[str, Domain]:
        a, b = Domain(0), Domain(0.001, includes_low=True)
        if dim == 1 or self.limit is not None:
            return {"a": a, "b": b}
        if isinstance(self.a, priors.ScalarPrior) and isinstance(self.b, float):
            a = Domain(0, self._greatest_a(self.b, dim))
        elif isinstance(self.a, float) and isinstance(self.b, priors.ScalarPrior):
            self._require_core(self.a, b.low, dim)
            b = Domain(b.low, self._greatest_b(self.a, dim), includes_low=True)
        else:
            typical = {name: prior.median for name, prior in self.learned.items()}
            self._require_core(*(self._shapes | typical).values(), dim)  # type: ignore[call-arg, arg-type]
        return {"a": a, "b": b}

    @staticmethod
    def _greatest_a(b: float, dim: int) -> float:
        """The bound on `a` for z psi(z) to pass dim + 1 before z = 50, as a core of mass needs."""
        log_z = min(math.log(50), math.log(dim + 1) / 2 + 1 / b)
        return (2 * log_z - math.log(dim + 1)) * math.exp(-b * log_z)

    def _greatest_b(self, a: float, dim: int) -> float:
        low, high = 0.001, 2000.0
        while low < (middle := (low + high) / 2) < high:
            low, high = (middle, high) if a < self._greatest_a(middle, dim) else (low, middle)
        return low

    def _require_core(self, a: float, b: float, dim: int) -> None:
        if a >= self._greatest_a(b, dim):
            raise ValueError(
                f"{self!r} cannot work in {dim} dimensions: it would reject most ordinary points. "
                f"With b={b:g}, a must be below {self._greatest_a(b, dim):.3g}, not {a:g}"
            )

    def _build(self, dim: int, shapes: CoreShapes) -> Generator:
        return spliced.RamsayNovick(dim, shapes, self.limit)

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail("redescending", 1.0)


class ExtendedPower(Family):
    """exp(-c / 2 (v^lam - 1) / lam), with v = 1 + z^2 / (c - 1) (Albert, Delampady and Polasek 1991).

    `lam` is 0 for a Student t with c - k degrees of freedom, and 1 for a normal.
    """

    _core = core.ExtendedPower
    c: Shape
    lam: Shape

    def __init__(self, c: Shape, lam: Shape, *, unit_variance: bool = False) -> None:
        self._define({"c": c, "lam": lam}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        least = dim + 2 * self.unit_variance if self.lam == 0 else 1
        return {"c": Domain(least), "lam": Domain(0, includes_low=True)}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        c, lam = shapes
        return Tail.of_power(2 * lam) if lam else Tail("redescending", max(c - dim, 0.0))


class LogPareto(Family):
    """Normal where its central mass `rho` lies, with log-Pareto tails (Gagnon, Desgagné and Bédard 2020).

    A far point loses its pull on the scale as well as on the location.
    """

    _core = spliced.LogPareto
    rho: Shape

    def __init__(self, rho: Shape = 0.95, *, unit_variance: bool = False) -> None:
        self._define({"rho": rho}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        return {"rho": Domain(0.6827, 1)}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail("redescending", 0.0)


class ContaminatedNormal(Family):
    """A normal, of which a share `eps` has `ratio` times the variance (Tukey 1960)."""

    _core = core.ContaminatedNormal
    eps: Shape
    ratio: Shape

    def __init__(self, eps: Shape, ratio: Shape, *, unit_variance: bool = False) -> None:
        self._define({"eps": eps, "ratio": ratio}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        return {"eps": Domain(0, 1, includes_low=True), "ratio": Domain(1)}

    def _log_generator_at_zero(self, dim: int) -> float:
        plain = ContaminatedNormal(self.eps, self.ratio)._standard(dim)
        return plain.log_density_at(0) + dim / 2 * math.log(2 * math.pi)

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail.of_power(2)


class Slash(Family):
    """A normal divided by the root of a Beta(df, 1) variable. Its tail is that of a t with 2 `df`."""

    _core = spliced.Slash
    df: Shape

    def __init__(self, df: Shape, *, unit_variance: bool = False) -> None:
        self._define({"df": df}, unit_variance)

    def _domains(self, dim: int) -> dict[str, Domain]:
        return {"df": Domain(1 if self.unit_variance else 0, 10_000, includes_high=True)}

    def _tail(self, dim: int, *shapes: float) -> Tail:
        return Tail("redescending", 2 * shapes[0])
