"""Leave-one-out cross-validation that refits the rows which reweighting cannot handle."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext.deletion import Deleted, delete_each
from robust_ext.exceptions import RobustWarning
from robust_ext.prose import name_rows, refit_line
from robust_ext.reweighting import Reweighter
from robust_ext.subsets import frequencies, one_copy

if TYPE_CHECKING:
    import pandas as pd

    from robust_ext.sampling import Sample
    from robust_ext.specification import Specification


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well each row is predicted by the fit to the others.

    `elpd` adds up `pointwise` over every copy of the rows; `se` is its sampling error, and `error` its
    Monte Carlo error. A row that the others cannot predict, because it alone pins down a coefficient
    with an improper prior, is NaN in `pointwise`, is listed in `unpredictable`, and is not in the sum.
    """

    elpd: float
    se: float
    error: float
    pointwise: pd.Series
    pointwise_error: pd.Series
    pareto_k: pd.Series  # NaN where the weights varied too little to need it
    refitted: pd.Series
    unpredictable: pd.Index

    def __repr__(self) -> str:
        lines = [
            f"Leave-one-out elpd {self.elpd:.2f}, standard error {self.se:.2f} "
            f"(Monte Carlo error {self.error:.2g})",
            refit_line(self.refitted),
        ]
        if len(self.unpredictable):
            lines.append(
                f"Not in the sum, since the others cannot predict them: {name_rows(self.unpredictable)}."
            )
        return "\n".join(lines)


def total(pointwise: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The sum over the copies of the rows that have a value, and its standard error."""
    known = ~np.isnan(pointwise) & (weights > 0)
    values, weights = pointwise[known], weights[known]
    if not known.any():
        return np.nan, np.nan
    count, result = weights.sum(), weights @ values
    with np.errstate(over="ignore"):
        squares = weights @ (values - result / count) ** 2
    return float(result), float(np.sqrt(squares * count / (count - 1) if count > 1 else squares))


def from_deletions(specification: Specification, deleted: Deleted) -> Loo:
    import pandas as pd

    effects, weights = deleted.effects, frequencies(specification.problem)
    amounts = np.where(weights > 0, one_copy(specification.problem), 1.0)
    pointwise = 0.0 - effects.log_ratios / amounts
    index = specification.index
    return Loo(
        *total(pointwise, weights),
        deleted.total_error,
        pd.Series(pointwise, index, name="elpd"),
        pd.Series(effects.log_ratio_errors / amounts, index, name="error"),
        pd.Series(effects.pareto_k, index, name="pareto_k"),
        pd.Series(effects.refitted, index, name="refitted"),
        index[np.isnan(pointwise)],
    )


def leave_one_out(
    specification: Specification, sample: Sample, *, seed: Any = None, threads: int | None = None
) -> Loo:
    reweighter = Reweighter(specification.problem, sample, seed=seed, threads=threads)
    result = from_deletions(specification, delete_each(reweighter, reweighter.quantities(no_quantities)))
    if len(result.unpredictable):
        warnings.warn(
            f"the other rows cannot predict {name_rows(result.unpredictable)}: a parameter with an improper "
            "prior is then unidentified. The elpd leaves such rows out; a proper prior would score them",
            RobustWarning,
            stacklevel=3,
        )
    return result


def no_quantities(draws: np.ndarray) -> np.ndarray:
    return draws[:, :0]
