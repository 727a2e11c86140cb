"""Averages under importance weights, with Monte Carlo errors from batch means."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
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

    def features(self, step: int = 1) -> np.ndarray:
        """A column of ones, then the quantities centred, at every `step`-th draw."""
        values = self.standard[::step]
        result = np.ones((len(values), 1 + self.size))
        result[:, 1:] = values - values.mean(axis=0)
        return result


@dataclass(frozen=True)
class Weighted:
    """What some sets of weights, one for each change to the model, say about it."""

    log_ratios: np.ndarray  # (changes,) the log of the mean weight, which is the ratio of evidences
    mean_logs: np.ndarray  # (changes,) the mean of the log weights
    variances: np.ndarray  # (changes,) of the weights, over their squared mean
    shifts: np.ndarray  # (changes, quantities)
    ratio_noise: np.ndarray  # (batches, changes): each batch's part in the error of log_ratios
    shift_noise: np.ndarray  # (batches, changes, quantities)

    @classmethod
    def from_sums(cls, sums: np.ndarray, summary: np.ndarray, features: np.ndarray) -> Weighted:
        """From the output of `Sweep.sums`. Weights that overflowed give NaN."""
        draws = len(features)
        unweighted = np.add.reduceat(features, batch_edges(draws)[:-1], axis=0) / draws
        unit, squares, logs = summary
        with np.errstate(all="ignore"):
            total = sums[:, :, 0].sum(axis=0)
            sums /= total[:, None]
            shifts = sums[:, :, 1:].sum(axis=0)
            noise = sums - unweighted[:, None, :]
            noise[:, :, 1:] -= shifts * sums[:, :, :1]
            variances = squares / total / total * draws - 1
            log_ratios = unit + np.log(total / draws)
        return cls(log_ratios, unit + logs / draws, variances, shifts, noise[:, :, 0], noise[:, :, 1:])

    @classmethod
    def from_logs(cls, log_weights: np.ndarray, features: np.ndarray) -> Weighted:
        """From (changes, draws) log weights."""
        edges = batch_edges(len(features))
        with np.errstate(all="ignore"):
            unit = log_weights.max(axis=1)
            weights = log_weights - unit[:, None]
            logs = weights.sum(axis=1)
            np.exp(weights, out=weights)
            sums = np.stack([weights[:, a:b] @ features[a:b] for a, b in pairwise(edges)])
        return cls.from_sums(sums, np.stack([unit, np.einsum("ij,ij->i", weights, weights), logs]), features)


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
            *np.zeros((4, changes)),
            *np.zeros((2, changes, quantities)),
            np.full(changes, np.nan),
            *np.zeros((2, changes), bool),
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
        self.log_ratio_errors[places] = batch_error(weighted.ratio_noise)
        self.mean_logs[places] = weighted.mean_logs
        self.shifts[places] = weighted.shifts
        self.errors[places] = batch_error(weighted.shift_noise)
