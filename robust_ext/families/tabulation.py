"""Turns a Python log generator into polynomial pieces, halved until each is right to rounding error."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robust_ext._core.tabulated import KNEE, TERMS, Tabulated

Array = NDArray[np.float64]
Curve = Callable[[Array], Array]

_FARTHEST = 1e150  # z**2 / 2 still fits in a float
_NARROWEST = 2.0**-100
_TOLERANCE, _WORST_TOLERANCE = 2e-14, 1e-6
_MOST_UNSETTLED = 2048

# Every other point is a node, the ends included; those between them check the fit.
_POINTS = (1 - np.cos(np.linspace(0, np.pi, 2 * TERMS - 1))) / 2


class Table(NamedTuple):
    """What the core's `Tabulated` takes. `slope` is None if the generator is 0 past the last edge."""

    edges: Array
    coefficients: Array
    slope: float | None
    power: float

    def generator(self, dim: int) -> Tabulated:
        """The normalised generator that reads this table."""
        slope = -math.inf if self.slope is None else self.slope
        return Tabulated(dim, self.edges, self.coefficients, slope, self.power)


def tabulate(log_generator: Callable[[Any], Any]) -> Table:
    """The table of a function of u = z**2 / 2, which may take arrays or only single numbers."""
    with np.errstate(all="ignore"):
        of_u = _on_arrays(log_generator)

        def curve(z: Array) -> Array:
            return of_u(z.ravel() ** 2 / 2).reshape(z.shape)

        end, is_edge = _extent(curve)
        last = end if end <= KNEE else KNEE * (1 + math.log(end / KNEE))
        edges, coefficients = _pieces(lambda x: curve(np.minimum(_distance(x), end)), last)
        return Table(edges, coefficients, *((None, 0.0) if is_edge else _continuation(curve, end)))


def _distance(x: Array) -> Array:
    return np.where(x > KNEE, KNEE * np.exp(x / KNEE - 1), x)


def _on_arrays(function: Callable[[Any], Any]) -> Curve:
    def whole(u: Array) -> Array:
        return np.asarray(function(u), dtype=float)

    def single(u: float) -> float:
        try:
            return float(function(u))
        except (ArithmeticError, ValueError):  # how `math` reports what NumPy gives as inf or NaN
            return math.nan

    try:
        if whole(np.array([0.25, 0.5, 2.0])).shape == (3,):
            return whole
    except (TypeError, ValueError):
        pass
    try:
        float(function(0.0))
    except TypeError as error:
        raise TypeError(f"log_generator must take one number, u, and return one number ({error})") from error
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"log_generator must be finite at u = 0, but it failed there ({error})") from error
    return lambda u: np.array([single(value) for value in u.tolist()])


def _last_where(holds: Callable[[Array], NDArray[np.bool_]]) -> tuple[float, float]:
    """The neighbouring floats between which `holds` first fails, going out from 0."""
    z = np.concatenate([[0], np.geomspace(_NARROWEST, _FARTHEST, 1200)])
    while not (passed := holds(z)).all():
        failed = int(np.argmin(passed))
        low, high = float(z[max(failed - 1, 0)]), float(z[failed])
        if low == 0 or high <= math.nextafter(low, math.inf):
            return low, high
        z = np.linspace(low, high, 33)
    return float(z[-1]), math.inf


def _extent(curve: Curve) -> tuple[float, bool]:
    """How far to tabulate, and whether the support ends there."""
    peak = curve(np.zeros(1))[0]
    if not math.isfinite(peak):
        raise ValueError(f"log_generator must be finite at u = 0, not {peak}")
    end, beyond = _last_where(lambda z: np.abs(curve(z) - peak) <= 1e17)
    if end < 1e-20:
        raise ValueError("log_generator must be finite, and continuous, just above u = 0")
    if beyond == math.inf:
        return end, False
    inside, outside = curve(np.array([end, beyond]))
    if math.isfinite(outside) and peak - inside > 1e16:
        return end, False
    if peak - inside > 300 or end > 1e15:
        # The user's formula has underflowed or overflowed. Stop before it began to lose digits.
        return _last_where(lambda z: np.abs(curve(z) - peak) <= 0.9 * abs(peak - inside))[0] or end, False
    if outside < inside:
        return end, True
    if inside - peak > 1e16:
        raise ValueError("log_generator grows without bound, so it is not integrable")
    raise ValueError(
        f"log_generator gives {outside} at u = {beyond**2 / 2:.6g}; where the density is 0, return -inf"
    )


def _continuation(curve: Curve, end: float) -> tuple[float, float]:
    """The slope in log z, and the power, of the a + b z**power through three points that finish at `end`."""
    step = 0.125
    before, after = np.diff(curve(end * np.exp([-2 * step, -step, 0])))
    power = math.log(after / before) / step if after < before < 0 else 0.0
    if power > 1e-6:
        return float(after * power / -math.expm1(-power * step)), power
    first, last = curve(np.array([end**0.5, end]))  # a power of z: a long baseline keeps more digits
    slope = (last - first) / math.log(end**0.5)
    return float(slope if math.isclose(slope, after / step, rel_tol=1e-9) else after / step), 0.0


def _pieces(curve: Curve, last: float) -> tuple[Array, Array]:
    nodes = np.vander(_POINTS[::2], increasing=True)
    checks = np.vander(_POINTS[1::2], TERMS, increasing=True)
    octaves = 2.0 ** np.arange(math.ceil(math.log2(last)))
    low, high = np.append(0, octaves), np.append(octaves, last)
    tolerance, lefts, rows = _TOLERANCE, [], []
    while len(low):
        width = high - low
        values = curve(low[:, None] + width[:, None] * _POINTS)
        if not np.isfinite(values).all():
            z = _distance(low[~np.isfinite(values).all(axis=1)]).min()
            raise ValueError(f"log_generator is not finite somewhere just above u = {z * z / 2:.6g}")
        rise = values - values[:, :1]
        fitted = np.linalg.solve(nodes, rise[:, ::2].T).T
        error = np.abs(fitted @ checks.T - rise[:, 1::2]).max(axis=1)
        # Rounding the argument moves a steep function by more than any tolerance.
        rounding = 1e-15 * high / width * np.abs(rise).max(axis=1)
        excess = (error - rounding) / np.maximum(1, np.abs(values).min(axis=1))
        unsplittable = width <= np.maximum(_NARROWEST, 4e-15 * high)
        excess[unsplittable], fitted[unsplittable] = 0, 0
        while np.count_nonzero(excess > tolerance) > _MOST_UNSETTLED:  # that is noise in the function
            tolerance *= 10
        if tolerance > _WORST_TOLERANCE:
            raise ValueError("log_generator is too rough or noisy to tabulate")
        done = excess <= tolerance
        fitted[:, 0] = values[:, 0]
        lefts.append(low[done])
        rows.append(fitted[done] / width[done, None] ** np.arange(TERMS))
        middle = (low + high)[~done] / 2
        low, high = np.append(low[~done], middle), np.append(middle, high[~done])
    edges = np.concatenate(lefts)
    order = np.argsort(edges)
    return np.append(edges[order], last), np.concatenate(rows)[order]
