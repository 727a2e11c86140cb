"""Local influence in numbers alone: the derivative of posterior means in the share of contamination."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from robust_ext.changes import Swaps
from robust_ext.families import Normal
from robust_ext.problem import Contamination, Problem
from robust_ext.reweighting import Reweighter
from robust_ext.sampling import Sample
from robust_ext.subsets import frequencies
from robust_ext.weighting import BATCHES, Effects, Quantities, Weighted, batch_error

RATIO = 10.0
PAPER_CONTAMINATION = Contamination(Normal(), RATIO)
NEGLIGIBLE = 12.0  # a term this far below the largest, in logs, cannot show in the sum


def scaled(values: np.ndarray, log_unit: Any) -> np.ndarray:
    """values * exp(log_unit), which is infinite only if the product is."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.sign(values) * np.exp(np.log(np.abs(values)) + log_unit)


@dataclass(frozen=True)
class Derivative:
    """The sum over rows of r_j (T_j - T), in posterior sds and in a unit that keeps it finite."""

    effects: Effects
    log_unit: float
    multipliers: np.ndarray  # (n,) copies times r_j, in that unit
    total: np.ndarray  # (quantities,)
    error: np.ndarray

    def log_size(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.abs(self.total)) + self.log_unit

    def log_relative(self, quantities: Quantities) -> np.ndarray:
        """The log of the paper's LI* = |LI / T|."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = self.log_size() + np.log(quantities.sd) - np.log(np.abs(quantities.mean))
        return np.where(self.total == 0, -np.inf, ratio)


class _Noise:
    """The batches' deviations of the sum over the reweighted rows, which share their draws."""

    def __init__(self, log_copies: np.ndarray, quantities: int) -> None:
        self.log_copies, self.log_unit = log_copies, -np.inf
        self.deviations = np.zeros((BATCHES, quantities))

    def add(self, rows: np.ndarray, weighted: Weighted, accepted: np.ndarray) -> None:
        if not accepted.any():
            return
        logs = np.where(accepted, self.log_copies[rows] + weighted.log_ratios, -np.inf)
        unit = max(self.log_unit, logs.max())
        chosen = slice(None) if accepted.all() else accepted
        multipliers, noise = np.exp(logs - unit)[chosen], weighted.noise[:, chosen]
        self.deviations *= np.exp(self.log_unit - unit)
        self.deviations[: len(noise)] += (multipliers @ noise)[:, 1:]
        self.deviations[: len(noise)] += (noise[:, :, 0] * multipliers) @ weighted.shifts[chosen]
        self.log_unit = unit


def derivative(
    reweighter: Reweighter,
    quantities: Quantities,
    contamination: Contamination = PAPER_CONTAMINATION,
    *,
    every_row: bool = True,
) -> Derivative:
    """Unless `every_row`, rows whose terms are negligible are not refitted, and only the sum is right."""
    weights = frequencies(reweighter.problem)
    log_copies = np.where(weights > 0, np.log(np.maximum(weights, 1.0)), -np.inf)
    changes, noise = Swaps(reweighter.problem, contamination), _Noise(log_copies, quantities.size)
    effects = reweighter.weigh(changes, quantities, noise.add)
    rough = effects.log_ratios + log_copies
    pending = np.flatnonzero(effects.unreliable)
    pending = pending[np.argsort(-rough[pending], kind="stable")]
    floor = np.max(rough[~effects.unreliable], initial=-np.inf) - NEGLIGIBLE

    def needed(row: int) -> bool:
        # Reweighting understates r_j, so its word is taken only once a nearer row's refit has agreed.
        if every_row or rough[row] >= floor:
            return True
        return not (effects.log_ratios[effects.refitted] + log_copies[effects.refitted] < floor).any()

    reweighter.repair(effects, changes, quantities, pending, needed)
    logs = effects.log_ratios + log_copies
    log_unit = float(logs.max())
    multipliers = np.exp(logs - log_unit)
    refitted = effects.refitted
    own = np.maximum(effects.errors[refitted] ** 2 - quantities.error**2, 0)
    own += (effects.shifts[refitted] * effects.log_ratio_errors[refitted, None]) ** 2
    variance = (batch_error(noise.deviations) * np.exp(noise.log_unit - log_unit)) ** 2
    variance += multipliers[refitted] ** 2 @ own + (multipliers[refitted].sum() * quantities.error) ** 2
    return Derivative(effects, log_unit, multipliers, multipliers @ effects.shifts, np.sqrt(variance))


@dataclass(frozen=True)
class InfluenceSummary:
    """Local influence on each parameter, in the order of a draw."""

    value: np.ndarray
    relative: np.ndarray
    standardized: np.ndarray
    error: np.ndarray  # of `value`
    row: int  # the position of the row with the largest term
    refits: int


def summarize(
    problem: Problem, sample: Sample, *, seed: Any = None, threads: int | None = 1
) -> InfluenceSummary:
    """The paper's local influence for one fit, with no labels and no figures by row."""
    reweighter = Reweighter(problem, sample, seed=seed, threads=threads)
    quantities = reweighter.quantities()
    found = derivative(reweighter, quantities, every_row=False)
    return InfluenceSummary(
        scaled(found.total * quantities.sd, found.log_unit),
        scaled(np.ones(1), found.log_relative(quantities)),
        scaled(found.total, found.log_unit),
        scaled(found.error * quantities.sd, found.log_unit),
        int(np.argmax(found.multipliers * np.abs(found.effects.shifts).max(axis=1))),
        int(np.count_nonzero(found.effects.refitted)),
    )
