"""The problems that are timed: seeded data, and one model of it that every sampler is given."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import robust_ext as rx
from robust_ext import priors


@dataclass(frozen=True)
class Workload:
    """N(0, 10²) coefficients, half-normal(5) scales and LKJ(2) correlations, or with `flat` the defaults."""

    X: np.ndarray
    y: np.ndarray
    df: float | None = 4.0  # None learns it
    delta: float | None = None  # exponential power errors in place of Student's
    intercept_sd: float = 10.0
    flat: bool = False

    def options(self) -> dict[str, Any]:
        """The model, as arguments of `EllipticalModel`."""
        if self.delta is not None:
            family = rx.ExponentialPower(self.delta)
        else:
            family = rx.StudentT(self.df) if self.df else rx.StudentT()
        if self.flat:
            return {"family": family}
        prior: Any = priors.Normal(0, 10)
        if self.intercept_sd != 10:
            prior = {f"x{j + 1}": prior for j in range(self.X.shape[1])}
            prior["Intercept"] = priors.Normal(0, self.intercept_sd)
        scale = priors.HalfNormal(5)
        return {
            "family": family,
            "prior": prior,
            "scale": scale if self.y.ndim == 1 else priors.LKJ(2, scale),
        }

    def model(self) -> rx.EllipticalModel:
        return rx.EllipticalModel(self.y, self.X if self.X.size else None, **self.options())

    def peer_options(self) -> dict[str, Any]:
        power = None
        if self.delta is not None:
            half = (1 + self.delta) / 2
            power = [(math.gamma(3 * half) / math.gamma(half)) ** (0.5 / half), 1 / half]
        return {"df": self.df, "power": power, "intercept_sd": self.intercept_sd, "flat": self.flat}

    @property
    def multiply_adds(self) -> int:
        """In one evaluation of every row's residual."""
        (n, p), k = self.X.shape, self.y[0].size
        return n * p if k == 1 else n * k * (p + k)


def regression(n: int, p: int, *, outliers: float = 0.05, seed: int = 0) -> Workload:
    """Neighbouring predictors correlate at 0.5; errors are normal, and outliers 10 sd too high."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = (X[:, j - 1] + math.sqrt(3) * X[:, j]) / 2
    coefficients = rng.standard_normal(p + 1)
    y = coefficients[0] + X @ coefficients[1:] + rng.standard_normal(n)
    y[rng.choice(n, round(n * outliers), replace=False)] += 10
    return Workload(X, y)


def stack_loss() -> Workload:
    table = rx.datasets.stackloss()
    X = table.drop(columns="stack_loss")
    return Workload(
        ((X - X.mean()) / X.std()).to_numpy(), table["stack_loss"].to_numpy(float), intercept_sd=100.0
    )


def multivariate(n: int, k: int) -> Workload:
    rng = np.random.default_rng(0)
    scatter = 0.5 ** np.abs(np.subtract.outer(range(k), range(k)))
    errors = rng.multivariate_normal(np.zeros(k), scatter, n) / np.sqrt(rng.chisquare(4, (n, 1)) / 4)
    return Workload(np.empty((n, 0)), rng.standard_normal(k) + errors)


WORKLOADS = {
    "W1": ("stack loss, n 21, p 3", stack_loss),
    "W2": ("n 1,000, p 10", lambda: regression(1000, 10)),
    "W3": ("n 10,000, p 50", lambda: regression(10_000, 50)),
    "W4": ("n 100,000, p 20", lambda: regression(100_000, 20)),
    "W5": ("W2, df learned", lambda: replace(regression(1000, 10), df=None)),
    "W6": ("W2, exponential power", lambda: replace(regression(1000, 10), delta=0.5)),
    "Wide 1": ("n 200, p 50", lambda: regression(200, 50)),
    "Wide 2": ("n 1,000, p 300", lambda: regression(1000, 300)),
    "Multivariate 1": ("n 2,000, k 4", lambda: multivariate(2000, 4)),
    "Multivariate 2": ("n 2,000, k 10", lambda: multivariate(2000, 10)),
}


def workload(name: str) -> Workload:
    return WORKLOADS[name][1]()


def input_label(n: int, p: int, outliers: float) -> str:
    return f"n {n:,}, p {p}, {f'{outliers:.0%} outliers' if outliers else 'clean'}"
