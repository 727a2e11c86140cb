"""Takes the noise out of a sensitivity curve, by the control variates of Mira, Solgi and Imparato (2013).

The curve multiplies a shift by the number of rows, and so its Monte Carlo error too. But the log posterior's
slope in a coefficient has mean zero, and with many rows it explains nearly all of that error.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from robust_ext import priors
from robust_ext.changes import Additions
from robust_ext.problem import Problem
from robust_ext.weighting import Effects, Quantities, mean_error

LEAST_DRAWS, DRAWS_PER_SLOPE = 500, 20
CHEAP_CELLS = 20_000  # on a larger table the slopes are costly, and so good that fewer draws will do
AGREEMENT = 4  # Monte Carlo errors: a density that jumps has slopes whose mean is not zero


class Controlled:
    """Quantities at some of a problem's draws, less their regression on the slopes."""

    def __init__(self, problem: Problem, draws: np.ndarray, quantities: Quantities) -> None:
        draws, self.free = draws.reshape(-1, problem.size), _unbounded(problem)
        if DRAWS_PER_SLOPE * len(self.free) > len(draws):
            self.free = self.free[:0]
        least = max(LEAST_DRAWS, DRAWS_PER_SLOPE * len(self.free))
        self.draws = draws[:: max(min(problem.table.size // CHEAP_CELLS, len(draws) // least), 1)]
        slopes, values = self._slopes(problem), quantities.at(self.draws)
        units = np.abs(slopes).max(axis=0, initial=np.finfo(float).tiny)
        design = np.column_stack([slopes / units, np.ones(len(slopes))])
        self.regression = np.linalg.lstsq(design, values, rcond=None)[0][:-1] / units[:, None]
        self.rest = values - slopes @ self.regression
        self.mean, self.error = self.rest.mean(axis=0), mean_error(self.rest)

    def improve_reweighted(self, effects: Effects, changes: Additions, rows: np.ndarray) -> None:
        flat = (priors.Flat(),) * changes.source.blocks[0].stop
        for row in rows:
            alone = changes.alone(row).refit(coefficient_prior=flat)
            weights = len(self.draws) * special.softmax(alone.log_likelihood(self.draws), axis=0)
            values = self.rest - self._slopes(alone) @ self.regression
            mean = np.mean(weights * values, axis=0)
            _keep_better(effects, row, mean - self.mean, mean_error(weights * (values - mean) - self.rest))

    def improve_refitted(self, effects: Effects, rows: np.ndarray, refit: Controlled) -> None:
        _keep_better(effects, rows, refit.mean - self.mean, np.hypot(refit.error, self.error))

    def _slopes(self, problem: Problem) -> np.ndarray:
        return np.nan_to_num(problem.log_posterior(self.draws, gradient=True)[1][:, self.free])


def _unbounded(problem: Problem) -> np.ndarray:
    """The coefficients whose slopes have mean zero."""
    prior = problem.coefficient_prior
    if isinstance(prior, priors.MultivariateNormal):
        return np.arange(problem.blocks[0].stop)
    return np.flatnonzero([each.support == (-np.inf, np.inf) for each in prior])


def _keep_better(effects: Effects, rows: np.ndarray, shifts: np.ndarray, errors: np.ndarray) -> None:
    plain, plain_errors = effects.shifts[rows], effects.errors[rows]
    better = (errors < plain_errors) & (np.abs(shifts - plain) < AGREEMENT * np.hypot(plain_errors, errors))
    effects.shifts[rows] = np.where(better, shifts, plain)
    effects.errors[rows] = np.where(better, errors, plain_errors)
