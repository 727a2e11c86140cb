"""Each family's CPU time per effective draw, over Student-t's on the same data."""

from __future__ import annotations

import warnings

import numpy as np
from timing import duration, median, ratio
from workloads import Workload, input_label, regression

import robust_ext as rx
from robust_ext.priors import Gamma, LogNormal, Uniform

LIMIT = 4
# Student-t comes first in each: it is what the others are measured against.
FIXED = {
    "StudentT(4)": rx.StudentT(4),
    "Normal()": rx.Normal(),
    "Cauchy()": rx.Cauchy(),
    "Laplace()": rx.Laplace(),
    "Logistic()": rx.Logistic(),
    "ExponentialPower(0.5)": rx.ExponentialPower(0.5),
    "RamsayNovick(0.3, 1)": rx.RamsayNovick(0.3, 1),
    "RamsayNovick(0.05, 2)": rx.RamsayNovick(0.05, 2),
    "ExtendedPower(5, 0.25)": rx.ExtendedPower(5, 0.25),
    "LogPareto(0.95)": rx.LogPareto(0.95),
    "ContaminatedNormal(0.05, 25)": rx.ContaminatedNormal(0.05, 25),
    "Slash(2)": rx.Slash(2),
    "Custom, hyperbolic": rx.Custom(lambda u: -np.sqrt(1 + 2 * u)),
}
LEARNED = {
    "StudentT, df learned": rx.StudentT(),
    "ExponentialPower, delta learned": rx.ExponentialPower(Uniform(-0.5, 1)),
    "RamsayNovick, a and b learned": rx.RamsayNovick(Uniform(0.05, 0.4), Uniform(0.5, 1)),
    "ExtendedPower, c and lam learned": rx.ExtendedPower(Uniform(2, 20), Uniform(0, 1)),
    "LogPareto, rho learned": rx.LogPareto(Uniform(0.8, 0.99)),
    "ContaminatedNormal, both learned": rx.ContaminatedNormal(Uniform(0, 0.3), LogNormal(3, 1)),
    "Slash, df learned": rx.Slash(Gamma(2, 0.5)),
}


def cost(work: Workload, family: rx.Family, seconds: float) -> tuple[float, bool]:
    """CPU seconds per effective draw, and whether the fit converged."""
    rx.EllipticalModel(work.y[:30], family=family).fit(draws=50, seed=0)  # a family builds its tables once
    run = median(lambda seed: rx.EllipticalModel(work.y, work.X, family=family).fit(seed=seed), seconds)
    return run.cpu / run.result.summary()[["ess_bulk", "ess_tail"]].min(
        axis=None
    ), not run.result.sample.trouble


def measure(quick: bool) -> list[dict[str, str]]:
    warnings.simplefilter("ignore", rx.ConvergenceWarning)  # the table says so instead
    rows = {name: {"Family": name} for name in FIXED | LEARNED}
    for n, p in [(80, 3)] if quick else [(80, 3), (8000, 12)]:
        for outliers in [0, 0.08]:
            work = regression(n, p, outliers=outliers, seed=n)
            for group in [FIXED, LEARNED]:
                costs = {name: cost(work, family, 0 if quick else 0.2) for name, family in group.items()}
                student = next(iter(costs.values()))[0]
                for name, (seconds, converged) in costs.items():
                    cell = duration(seconds) if seconds == student else ratio(seconds / student)
                    cell = f"**{cell}**" if seconds > LIMIT * student else cell
                    rows[name][input_label(n, p, outliers)] = cell if converged else f"{cell}, not converged"
    return list(rows.values())
