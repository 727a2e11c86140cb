"""Local influence (Passarin 2004), with names and row labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from robust_ext.influence.contamination import derivative, scaled
from robust_ext.influence.functions import Subject
from robust_ext.problem import Contamination
from robust_ext.prose import as_text, refit_line

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class LocalInfluence:
    """How fast each posterior mean T moves as the errors are contaminated: LI = sum of r_j (T_j - T).

    T_j is the mean when one copy of row j follows the contaminant, and r_j is that model's Bayes factor.
    A figure beyond 1e308 is infinite; `log_value`, `log_bayes_factor` and `shares` never are.
    """

    value: pd.Series  # LI, by name
    error: pd.Series  # its Monte Carlo error
    relative: pd.Series  # LI* = |LI / T|
    standardized: pd.Series  # LI / posterior sd
    log_value: pd.Series  # log |LI|
    log_bayes_factor: pd.Series  # log r_j, by row
    log_bayes_factor_error: pd.Series
    estimates: pd.DataFrame  # T_j, row by name
    shifts: pd.DataFrame  # (T_j - T) / posterior sd
    errors: pd.DataFrame  # the Monte Carlo errors of `shifts`
    shares: pd.DataFrame  # each row's term over the sum of the terms' sizes
    pareto_k: pd.Series  # NaN where the weights varied too little to need it
    refitted: pd.Series
    eps: float | None = None
    finite_shift: pd.Series | None = None  # the change in T when that share of the errors is contaminated
    finite_shift_error: pd.Series | None = None

    def summary(self) -> pd.DataFrame:
        """By name: the measures, and the row with the largest share."""
        import pandas as pd

        shares = self.shares.to_numpy()
        top = np.abs(shares).argmax(axis=0)
        table = pd.concat([self.value, self.error, self.relative, self.standardized], axis=1)
        table = table.assign(row=list(self.shares.index[top]), share=shares[top, np.arange(len(top))])
        return table if self.eps is None else table.assign(finite_shift=self.finite_shift)

    def __repr__(self) -> str:
        return f"Local influence\n{as_text(self.summary())}\n{refit_line(self.refitted)}"


def local_influence(subject: Subject, contamination: Contamination, eps: float | None) -> LocalInfluence:
    reweighter, quantities = subject.reweighter, subject.quantities
    found = derivative(reweighter, quantities, contamination)
    effects = found.effects
    shares = found.multipliers[:, None] * effects.shifts
    shares /= np.maximum(np.abs(shares).sum(axis=0), np.finfo(float).tiny)
    result = LocalInfluence(
        subject.by_name(scaled(found.total * quantities.sd, found.log_unit), "value"),
        subject.by_name(scaled(found.error * quantities.sd, found.log_unit), "error"),
        subject.by_name(scaled(np.ones(1), found.log_relative(quantities)), "relative"),
        subject.by_name(scaled(found.total, found.log_unit), "standardized"),
        subject.by_name(found.log_size() + np.log(quantities.sd), "log_value"),
        subject.by_row(effects.log_ratios, "log_bayes_factor"),
        subject.by_row(effects.log_ratio_errors, "error"),
        subject.table(subject.estimates(effects.shifts)),
        subject.table(effects.shifts),
        subject.table(effects.errors),
        subject.table(shares),
        subject.by_row(effects.pareto_k, "pareto_k"),
        subject.by_row(effects.refitted, "refitted"),
    )
    if eps is None:
        return result
    problem = reweighter.problem
    mixture = problem.refit(contamination=replace(contamination, eps=eps))
    # A row that the contaminant takes over can open a mode far from every draw, which only a refit finds.
    finite = reweighter.whole(
        mixture,
        quantities,
        lambda draws: mixture.log_posterior(draws) - problem.log_posterior(draws),
        reachable=bool(np.all(effects.log_ratios[effects.refitted] + np.log(eps) < np.log(0.01))),
    )
    return replace(
        result,
        eps=eps,
        finite_shift=subject.by_name(finite.shifts[0] * quantities.sd, "finite_shift"),
        finite_shift_error=subject.by_name(finite.errors[0] * quantities.sd, "error"),
    )
