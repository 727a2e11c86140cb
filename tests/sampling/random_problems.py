"""Seeded random regressions, from the easy to the nearly hopeless."""

import numpy as np

import robust_ext as rx
from robust_ext import priors

FAMILIES = [
    rx.Normal(),
    rx.StudentT(),
    rx.StudentT(4),
    rx.Cauchy(),
    rx.Laplace(),
    rx.Logistic(),
    rx.ExponentialPower(0.5),
    rx.ExponentialPower(-0.5),
    rx.ExponentialPower(priors.Uniform(-0.5, 1)),
    rx.RamsayNovick(0.3, 1),
    rx.RamsayNovick(0.05, 2),
    rx.ExtendedPower(5, 0),
    rx.ExtendedPower(4, 0.4),
    rx.LogPareto(0.95),
    rx.ContaminatedNormal(0.1, 25),
    rx.ContaminatedNormal(priors.Uniform(0, 0.5), 25),
    rx.Slash(2),
    rx.Slash(priors.Gamma(2, 0.5).truncated(low=0.5)),
]


def random_problem(seed):
    """A model's arguments, and its outlying rows: n 5 to 5,000, p 0 to 50, up to 40% outliers, any units."""
    rng = np.random.default_rng([7, seed])
    n = round(5 * 1000 ** rng.uniform())
    p = min(int(52 ** rng.uniform()) - 1, n - 3)
    X = rng.standard_normal((n, p))
    X[:, 1:] += rng.uniform(0, 1) * X[:, :-1]
    if p and rng.uniform() < 0.2:
        X[:, -1] = rng.permutation(n) < rng.integers(1, max(2, n // 4))
    y = rng.normal(0, 3) + X @ rng.standard_normal(p) + rng.standard_normal(n)
    bad = rng.permutation(n)[: round(n * rng.uniform(0, 0.4) * (rng.uniform() < 0.8))]
    signs = rng.choice([-1, 1], len(bad)) if rng.uniform() < 0.5 else 1
    y[bad] += signs * 10 ** rng.uniform(0.6, 2) * rng.uniform(0.8, 1.2, len(bad))
    if p and rng.uniform() < 0.4:
        X[bad, 0] += 10 ** rng.uniform(0.6, 1.5)
    if rng.uniform() < 0.25:
        step = 10 ** rng.uniform(-1, 0.4)
        y = np.round(y / step) * step
    y = y * 10 ** rng.uniform(-8, 8)
    X = X * 10 ** rng.uniform(-8, 8, p)
    return {"y": y, "X": X if p else None, "family": FAMILIES[seed % len(FAMILIES)]}, bad
