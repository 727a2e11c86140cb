"""Puts a model's priors in the form that the core evaluates."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import families, priors
from robust_ext._core.parameters import Parameters
from robust_ext._core.priors import ScalarPriors
from robust_ext._core.rows import Rows

Array = NDArray[np.float64]
CoefficientPrior = tuple[priors.ScalarPrior, ...] | priors.MultivariateNormal

_FLAT = priors.Flat()
_SANE = 1e-6, 1e6  # where to look first under a vague prior, whose median may be at the edge of the floats


def parameters(
    rows: Rows,
    coefficient_prior: CoefficientPrior,
    scale: Array | priors.Prior,
    shape_priors: tuple[priors.ScalarPrior, ...],
    floor: Array,
) -> Parameters:
    """The core's description of the parameters and their joint prior."""
    options: dict[str, Any]
    if isinstance(scale, priors.Prior):
        options = _scatter(scale, rows.k) | {"floor": floor}
    else:
        options = {
            "known_root": np.triu(np.linalg.inv(np.linalg.cholesky(scale)).T).copy(),
            "log_constant": 0,
        }
    if isinstance(coefficient_prior, priors.MultivariateNormal):
        root, log_constant = _joint_normal(coefficient_prior)
        options |= {"joint_mean": coefficient_prior.mean, "joint_root": root}
        options["log_constant"] += log_constant
        coefficient_prior = (_FLAT,) * len(root)
    return Parameters(rows, _scalars(coefficient_prior), _scalars(shape_priors), **options)


def scale_floor(scale: Array | priors.Prior, resolution: Array, exact: Array) -> Array:
    """How far down each conditional scale may go: ties make a posterior improper at zero.

    An improper prior stops at the data's resolution. A proper one that does not vanish at zero stops there
    only when most rows fit exactly, and otherwise so far below that it is in effect left whole.
    """
    prior = scale.scale_prior if isinstance(scale, priors.LKJ) else scale
    if not isinstance(prior, priors.ScalarPrior) or prior.kernel[0] in ("inverse_gamma", "log_normal"):
        return np.zeros_like(resolution)
    if not prior.proper:
        return np.minimum(resolution, prior.support[1] / 10)
    return np.minimum(resolution * np.where(exact, 1, 1e-4), prior.median / 10)


@lru_cache(maxsize=64)
def _scalars(group: tuple[priors.ScalarPrior, ...]) -> ScalarPriors:
    return ScalarPriors([_entry(prior) for prior in group])


@lru_cache(maxsize=256)
def _entry(prior: priors.ScalarPrior) -> tuple[Any, ...]:
    kind, a, b, df = prior.kernel
    low, high = prior.support
    generator, spread = None, math.inf
    if kind == "flat":
        log_constant, spread = 0.0, (high - low) / math.sqrt(12)
    elif kind == "jeffreys":
        kind, a, log_constant = "power", -1.0, 0.0
    elif kind in ("normal", "student"):
        generator = _generator(df if kind == "student" else math.inf)
        kind, log_constant, spread = "elliptical", -math.log(b), b
    elif kind == "log_normal":
        log_constant, spread = -math.log(b * math.sqrt(2 * math.pi)), prior.median * b
    else:
        log_constant = a * math.log(b) - math.lgamma(a)
        spread = math.sqrt(a) / b if kind == "gamma" else prior.median / math.sqrt(a)
    typical = prior.median if prior.proper else 1.0
    if kind in ("gamma", "inverse_gamma") and a < 0.2:
        typical = min(max(typical, _SANE[0]), _SANE[1])
    precision = min(max(1 / spread, 1e-150), 1e150) ** 2 if prior.proper else 0.0
    return kind, a, b, log_constant - prior.log_mass, low, high, typical, precision, generator


@lru_cache(maxsize=16)
def _generator(df: float) -> Any:
    return (families.Normal() if df == math.inf else families.StudentT(df)).generator(1)


def _joint_normal(prior: priors.MultivariateNormal) -> tuple[Array, float]:
    """The upper R with R'R the precision, and the log constant."""
    upper = np.linalg.cholesky(prior.cov[::-1, ::-1])[::-1, ::-1]
    root = np.triu(np.linalg.inv(upper)).copy()
    return root, float(np.log(root.diagonal()).sum()) - len(root) * math.log(2 * math.pi) / 2


@lru_cache(maxsize=64)
def _scatter(prior: priors.Prior, k: int) -> dict[str, Any]:
    """The terms of the prior's density on the scatter matrix, as `Parameters` names them."""
    if prior == priors.Jeffreys():
        return {"determinant_power": -(k + 1) / 2, "log_constant": -k * math.log(2)}
    if k > 1 and prior in (_FLAT, _FLAT.truncated(low=0)):
        return {"log_constant": 0.0}
    if isinstance(prior, priors.InverseWishart):
        log_gamma = k * (k - 1) / 4 * math.log(math.pi) + sum(
            math.lgamma((prior.df - j) / 2) for j in range(k)
        )
        return {
            "determinant_power": -(prior.df + k + 1) / 2,
            "wishart": prior.scale,
            "log_constant": prior.df / 2 * float(np.linalg.slogdet(prior.scale / 2)[1]) - log_gamma,
        }
    if isinstance(prior, priors.ScalarPrior):
        prior = priors.LKJ(1, prior)
    if not isinstance(prior, priors.LKJ):
        raise TypeError(f"{prior!r} is not a prior on a scale")
    # Scales and correlations map to the scatter with Jacobian 2^k prod(s^k).
    return {
        "determinant_power": prior.eta - 1,
        "scale_power": -2 * (prior.eta - 1) - k,
        "scale_priors": _scalars((prior.scale_prior,) * k),
        "log_constant": -k * math.log(2) - _log_lkj_volume(prior.eta, k),
    }


def _log_lkj_volume(eta: float, k: int) -> float:
    """The integral of |R|^(eta - 1) over the correlation matrices (Lewandowski, Kurowicka and Joe, 2009)."""
    total = 0.0
    for m in range(1, k):
        b = eta + (m - 1) / 2
        total += m * ((2 * b - 1) * math.log(2) + 2 * math.lgamma(b) - math.lgamma(2 * b))
    return total
