"""What describes a family: the domains of its shape parameters, and the behaviour of its tail."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args

from robust_ext import checks
from robust_ext.priors import Prior, ScalarPrior

Shape = float | ScalarPrior
Pull = Literal["redescending", "bounded", "unbounded"]


@dataclass(frozen=True)
class Tail:
    """How a family treats a far point.

    `psi` says what becomes of the point's pull on the location as it moves away. Moments of the errors
    exist below the order `moments`: infinite for light tails, and 0 for tails heavier than any power.
    """

    psi: Pull
    moments: float

    @property
    def bounded(self) -> bool:
        """Whether one point's pull on the location is bounded."""
        return self.psi != "unbounded"

    @property
    def redescends(self) -> bool:
        """Whether the pull falls to zero, so that a far point is in the end ignored."""
        return self.psi == "redescending"

    @classmethod
    def of_power(cls, power: float) -> Tail:
        """The tail of exp(-z**power)."""
        return cls("unbounded" if power > 1 else "bounded" if power == 1 else "redescending", math.inf)

    @classmethod
    def common_to(cls, tails: list[Tail]) -> Tail:
        """What can be promised of every one of `tails`."""
        strongest = max((tail.psi for tail in tails), key=get_args(Pull).index)
        return cls(strongest, min(tail.moments for tail in tails))


@dataclass(frozen=True)
class Domain:
    """The values that a shape parameter may take."""

    low: float
    high: float = math.inf
    includes_low: bool = False
    includes_high: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        """The least and greatest values allowed."""
        low = self.low if self.includes_low else math.nextafter(self.low, math.inf)
        closed = self.includes_high or self.high == math.inf
        return low, self.high if closed else math.nextafter(self.high, -math.inf)

    def __str__(self) -> str:
        text = f"{'at least' if self.includes_low else 'above'} {self.low:g}"
        if self.high < math.inf:
            text += f" and {'at most' if self.includes_high else 'below'} {self.high:g}"
        return text

    def restrict(self, name: str, shape: Shape, where: str = "") -> Shape:
        """A number that lies in the domain, or a prior cut to it. `where` ends a refusal."""
        if not isinstance(shape, ScalarPrior):
            if not self.ends[0] <= shape <= self.ends[1]:
                raise ValueError(f"{name} must be {self}{where}, not {shape:g}")
            return shape
        try:
            prior = shape.truncated(self.low, self.high)
        except ValueError:
            raise ValueError(f"{name} must be {self}{where}, where {shape!r} has no mass") from None
        if not prior.proper:
            raise ValueError(f"the prior on {name} must be proper: with {shape!r} the posterior is not")
        return prior


def as_shape(name: str, value: Any) -> Shape:
    """`value` as a float, which fixes the shape, or as the prior that learns it."""
    if isinstance(value, ScalarPrior):
        return value
    if isinstance(value, Prior):
        raise TypeError(f"{name} must be a number or a prior on one number, not {value!r}")
    return checks.number(name, value) + 0.0  # -0.0 and 0.0 are the same family
