"""Averages under importance weights, with Monte Carlo errors from batch means."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

Function: TypeAlias = Callable[[np.ndarray], np.ndarray]  # (draws, parameters) -> (draws, quantities)

BATCHES = 16


def batch_edges(draws: int) -> np.ndarray:
    batches = min(BATCHES, draws)
    return np.arange(batches + 1) * draws // batches


def batch_error(noise: np.ndarray) -> np.ndarray:
    """The standard error of a sum, from each batch's deviation (first axis)."""
    return np.sqrt(np.einsum("b...,b...->...", noise, noise) * len(noise) / max(len(noise) - 1, 1))


def mean_error(values: np.ndarray) -> np.ndarray:
    """The Monte Carlo error of the means of (draws, quantities) values."""
    sums = np.add.reduceat(values - values.mean(axis=0), batch_edges(len(values))[:-1], axis=0)
    return batch_error(sums / len(values))


class Quantities:
    """Functions of the draws, measured from their posterior means in posterior sds."""

    def __init__(self, function: Function, draws: np.ndarray) -> None:
        self.function = function
        values = function(draws)
        self.size = values.shape[1]
        self.mean = values.mean(axis=0)
        # Dividing first keeps the squares of very large or small units finite.
        reach = np.abs(values - self.mean).max(axis=0)
        reach[reach == 0] = 1.0
        self.sd = ((values - self.mean) / reach).std(axis=0) * reach
        self.sd[self.sd == 0] = 1.0
        self.standard = (values - self.mean) / self.sd
        self.error = mean_error(self.standard)

    def at(self, draws: np.ndarray) -> np.ndarray:
        return (self.function(draws) - self.mean) / self.sd

    @cached_property
    def features(self) -> np.ndarray:
        """A column of ones, then the quantities."""
        result = np.ones((len(self.standard), 1 + self.size))
        result[:, 1:] = self.standard
        return result

    @cached_property
    def batch_sums(self) -> np.ndarray:
        """(batches, features): the unweighted sums, over the number of draws."""
        return np.add.reduceat(self.features, batch_edges(len(self.features))[:-1]) / len(self.features)


@dataclass(frozen=True)
class Weighted:
    """What some sets of weights, one for each change to the model, say about it."""

    log_ratios: np.ndarray  # (changes,) the log of the mean weight, which is the ratio of evidences
    mean_logs: np.ndarray  # (changes,) the mean of the log weights
    variances: np.ndarray  # (changes,) of the weights, over their squared mean
    shifts: np.ndarray  # (changes, quantities)
    noise: np.ndarray  # (batches, changes, 1 + quantities): each one's error in the log ratio and shifts

    @classmethod
    def from_sums(cls, sums: np.ndarray, summary: np.ndarray, quantities: Quantities) -> Weighted:
        """From the output of `Sweep.sums`, which is overwritten. Weights that overflowed give NaN."""
        draws, (unit, squares, logs) = len(quantities.standard), summary
        with np.errstate(all="ignore"):
            totals = sums.sum(axis=0)
            total = totals[:, 0].copy()
            totals /= total[:, None]
            shifts, totals[:, 0] = totals[:, 1:], 0.0
            for batch, unweighted in zip(sums, quantities.batch_sums, strict=True):
                batch -= totals * batch[:, :1]
                batch /= total[:, None]
                batch -= unweighted
            variances = squares / total / total * draws - 1
            log_ratios = unit + np.log(total / draws)
        return cls(log_ratios, unit + logs / draws, variances, shifts, sums)

    @classmethod
    def from_logs(cls, log_weights: np.ndarray, quantities: Quantities) -> Weighted:
        """From (changes, draws) log weights."""
        features = quantities.features
        with np.errstate(all="ignore"):
            unit = log_weights.max(axis=1)
            weights = log_weights - unit[:, None]
            logs = weights.sum(axis=1)
            np.exp(weights, out=weights)
            sums = _batch_products(weights.T, features)
        return cls.from_sums(
            sums, np.stack([unit, np.einsum("ij,ij->i", weights, weights), logs]), quantities
        )


def _batch_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left' right for each batch of the draws, which run down both."""
    return np.stack([left[a:b].T @ right[a:b] for a, b in pairwise(batch_edges(len(right)))])


class Thinning:
    """Sums over all the draws, from weights that were computed at only every `step`-th.

    In a large table a row's weight is nearly linear in the parameters. That part is fitted on the few draws
    and summed exactly over all of them, so that only the small remainder suffers from the thinning.
    """

    def __init__(self, parameters: Quantities, quantities: Quantities, step: int) -> None:
        everywhere, self.size = parameters.features, 1 + quantities.size
        self.linear, wanted = everywhere[::step], quantities.features[::step]
        self.ratio = len(everywhere) / len(self.linear)
        self.features = np.ascontiguousarray(
            wanted if quantities is parameters else np.column_stack([wanted, self.linear])
        )
        root = np.linalg.pinv(self.linear, rcond=1e-9)
        self.solver = root @ root.T
        self.missed = _batch_products(everywhere, quantities.features)
        self.missed -= self.ratio * _batch_products(self.linear, wanted)
        self.missed_variance = np.cov(everywhere.T, bias=True) - np.cov(self.linear.T, bias=True)

    def complete(self, sums: np.ndarray, summary: np.ndarray) -> np.ndarray:
        """The full sums, from those of `features`; `summary` is changed to match."""
        with np.errstate(all="ignore"):
            totals = sums[:, :, -len(self.solver) :].sum(axis=0)
            slopes = totals @ self.solver
            result = slopes @ self.missed
            for batch, part in zip(result, sums, strict=True):
                batch += self.ratio * part[:, : self.size]
            few, draws = len(self.linear), len(self.linear) * self.ratio
            gain = result[:, :, 0].sum(axis=0) / totals[:, 0] / self.ratio
            variance = (
                np.einsum("ij,ij->i", slopes @ self.missed_variance, slopes) * (few / totals[:, 0]) ** 2
            )
            summary[1] *= self.ratio * gain**2
            # The log of the mean weight exceeds the mean log by half the variance.
            summary[2] = self.ratio * summary[2] + draws * (np.log(gain) - variance / 2)
        return result


@dataclass(frozen=True)
class Effects:
    """The best that is known of each change: by reweighting, or by a refit. Filled in place."""

    log_ratios: np.ndarray
    log_ratio_errors: np.ndarray
    mean_logs: np.ndarray
    mean_log_errors: np.ndarray  # known only where the weights vary much
    shifts: np.ndarray  # (changes, quantities), in posterior sds
    errors: np.ndarray
    pareto_k: np.ndarray  # NaN where the weights varied too little to need it
    unreliable: np.ndarray  # true until refitted
    refitted: np.ndarray  # the figures are NaN if the changed posterior proved improper

    @classmethod
    def none(cls, changes: int, quantities: int) -> Effects:
        """Changes that change nothing."""
        return cls(
            log_ratios=np.zeros(changes),
            log_ratio_errors=np.zeros(changes),
            mean_logs=np.zeros(changes),
            mean_log_errors=np.zeros(changes),
            shifts=np.zeros((changes, quantities)),
            errors=np.zeros((changes, quantities)),
            pareto_k=np.full(changes, np.nan),
            unreliable=np.zeros(changes, bool),
            refitted=np.zeros(changes, bool),
        )

    @property
    def divergences(self) -> np.ndarray:
        """The Kullback-Leibler divergence of each changed posterior from the present one."""
        return np.maximum(self.log_ratios - self.mean_logs, 0.0)

    @property
    def divergence_errors(self) -> np.ndarray:
        """To first order a divergence is half the log weights' variance, whose error is far below theirs."""
        reweighted = np.minimum(2 * np.sqrt(self.divergences), 1.0) * self.log_ratio_errors
        return np.where(self.refitted, np.hypot(self.log_ratio_errors, self.mean_log_errors), reweighted)

    def record(self, places: np.ndarray, weighted: Weighted) -> None:
        self.log_ratios[places] = weighted.log_ratios
        errors = batch_error(weighted.noise)
        self.log_ratio_errors[places], self.errors[places] = errors[:, 0], errors[:, 1:]
        self.mean_logs[places] = weighted.mean_logs
        self.shifts[places] = weighted.shifts
