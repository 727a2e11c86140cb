"""The influence of the prior: contamination (Berger 1994), and power-scaling (Kallioinen et al. 2024)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import priors
from robust_ext.influence.contamination import scaled
from robust_ext.influence.functions import Subject
from robust_ext.problem import Problem
from robust_ext.prose import as_text
from robust_ext.weighting import mean_error

if TYPE_CHECKING:
    import pandas as pd

# For a normal prior and likelihood: a pull that, in agreement, is seldom reached even by a prior as
# precise as the data; and the point at which the prior gives half of the precision.
CONFLICT, STRONG = 1.0, 0.25


@dataclass(frozen=True, eq=False, repr=False)
class PriorInfluence:
    """How the posterior means T respond to the prior. The fields after the first need a contaminant Q.

    `power_scaling` holds the derivatives of each mean, in posterior sds, and of the log of each sd, in a
    power put on the prior or on the likelihood. `value` is dT/d eps for the prior (1 - eps) P + eps Q. It
    rests on the Bayes factor of Q against P, so it and its relatives are NaN if either one is improper.
    """

    power_scaling: pd.DataFrame
    estimates: pd.Series | None = None  # T under Q alone
    shifts: pd.Series | None = None  # its distance from T, in posterior sds
    errors: pd.Series | None = None  # the Monte Carlo errors of `shifts`
    log_bayes_factor: float = np.nan
    log_bayes_factor_error: float = np.nan
    value: pd.Series | None = None
    error: pd.Series | None = None
    relative: pd.Series | None = None
    standardized: pd.Series | None = None
    refitted: bool = False

    def __repr__(self) -> str:
        import pandas as pd

        lines = ["Power-scaling", as_text(self.power_scaling)]
        if self.estimates is not None:
            parts = [self.estimates, self.shifts, self.errors]
            note = "The Bayes factor, and so the derivative, is undefined: an improper prior is involved."
            if not np.isnan(self.log_bayes_factor):
                parts += [self.value, self.standardized]
                note = (
                    f"Log Bayes factor {self.log_bayes_factor:.2f} (error {self.log_bayes_factor_error:.2g})."
                )
            how = "refitted" if self.refitted else "reweighted"
            lines += ["", f"Under the contaminating prior ({how})", as_text(pd.concat(parts, axis=1)), note]
        return "\n".join(lines)


def prior_influence(subject: Subject, contaminant: Any, scale: Any) -> PriorInfluence:
    if contaminant is None and scale is None:
        return PriorInfluence(_power_scaling(subject))
    problem, quantities = subject.reweighter.problem, subject.quantities
    if isinstance(contaminant, Mapping) and "scale" in contaminant and scale is None:
        contaminant = dict(contaminant)
        scale, contaminant = contaminant.pop("scale"), contaminant or None
    if scale is not None and not (
        isinstance(scale, priors.Prior) and isinstance(problem.scale, priors.Prior)
    ):
        raise ValueError("scale must be a prior, and the model must be one that learns its scale")
    changed = subject.model.with_priors(contaminant, scale).problem
    pairs = _changed_priors(problem, changed)
    effects = subject.reweighter.whole(
        changed,
        quantities,
        lambda draws: changed.log_prior(draws) - problem.log_prior(draws),
        reachable=all(_covers(old, new) for old, new in pairs),
    )
    defined = all(old.proper and new.proper for old, new in pairs)
    log_factor, log_error = (effects.log_ratios[0], effects.log_ratio_errors[0]) if defined else (np.nan,) * 2
    shifts, errors = effects.shifts[0], effects.errors[0]
    value = scaled(shifts * quantities.sd, log_factor)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        relative = np.abs(value / quantities.mean)
    return PriorInfluence(
        _power_scaling(subject),
        subject.by_name(subject.estimates(shifts), "estimate"),
        subject.by_name(shifts, "shift"),
        subject.by_name(errors, "error"),
        float(log_factor),
        float(log_error),
        subject.by_name(value, "value"),
        subject.by_name(scaled(np.hypot(errors, shifts * log_error) * quantities.sd, log_factor), "error"),
        subject.by_name(relative, "relative"),
        subject.by_name(scaled(shifts, log_factor), "standardized"),
        bool(effects.refitted[0]),
    )


def _changed_priors(problem: Problem, changed: Problem) -> list[tuple[Any, Any]]:
    """Pairs of an old prior and the different one in its place. Shared ones cancel, even if improper."""
    size = problem.blocks[0].stop
    old, new = (
        each if isinstance(each, tuple) else (each,) * size
        for each in (problem.coefficient_prior, changed.coefficient_prior)
    )
    pairs: list[tuple[Any, Any]] = list(zip(old, new, strict=True))
    if isinstance(problem.scale, priors.Prior):
        pairs.append((problem.scale, changed.scale))
    return [(before, after) for before, after in pairs if before != after]


def _covers(old: priors.Prior, new: priors.Prior) -> bool:
    """Whether draws under `old` can stand for `new`, which they cannot where `old` is zero."""
    return _support(old)[0] <= _support(new)[0] and _support(new)[1] <= _support(old)[1]


def _support(prior: priors.Prior) -> tuple[float, float]:
    prior = prior.scale_prior if isinstance(prior, priors.LKJ) else prior
    return prior.support if isinstance(prior, priors.ScalarPrior) else (-np.inf, np.inf)


def _power_scaling(subject: Subject) -> pd.DataFrame:
    """The derivative of a mean in a power is a covariance with the log of what is raised to it."""
    import pandas as pd

    problem, draws, values = subject.reweighter.problem, subject.reweighter.draws, subject.quantities.standard
    log_prior = problem.log_prior(draws)
    table = {}
    for name, logs in (("prior", log_prior), ("likelihood", problem.log_posterior(draws) - log_prior)):
        centred = (logs - logs.mean())[:, None]
        table[name] = (values * centred).mean(axis=0)
        table[f"{name}_error"] = mean_error(values * centred)
        table[f"{name}_sd"] = (values**2 * centred).mean(axis=0) / 2
    opposed = (np.abs(table["prior"]) > CONFLICT) & (table["prior"] * table["likelihood"] < 0)
    diagnosis = np.select([opposed, table["prior_sd"] < -STRONG], ["prior-data conflict", "strong prior"], "")
    return pd.DataFrame({**table, "diagnosis": diagnosis}, subject.names)
