"""The posterior without a row or a group of rows, and what is then left unidentified."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robust_ext import moments, runtime
from robust_ext.changes import Deletions
from robust_ext.problem import Problem
from robust_ext.reweighting import Reweighter
from robust_ext.subsets import (
    SPAN_TOLERANCE,
    Span,
    frequencies,
    one_copy,
    restore_rank,
    thinned,
    triangle,
    weights_without,
)
from robust_ext.weighting import BATCHES, Effects, Quantities, Weighted, batch_error


class Identification:
    """The part of the design that only the data can pin down, because its priors are improper."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.weights = problem, frequencies(problem)
        self.flat = moments.improper_columns(problem)
        self.columns = sorted(set().union(*self.flat))
        self.x = problem.table[:, self.columns]
        self.centre = np.zeros(len(self.columns))
        if problem.intercept and self.columns[:1] == [0]:
            self.centre[1:] = np.median(self.x[thinned(self.weights), 1:], axis=0)
            self.x -= self.centre

    def span(self, weights: np.ndarray) -> Span:
        return Span.of(triangle(self.x, weights))[0]

    def lone_rows(self, amounts: np.ndarray) -> dict[int, np.ndarray]:
        """The rows that alone determine a direction, if they lose `amounts`; and those directions."""
        present = (self.weights > 0).astype(float)
        leverage = self.span(present).leverage(self.x)
        found = {}
        for row in np.flatnonzero(
            (leverage > 1 - SPAN_TOLERANCE) & (amounts == self.weights) & (amounts > 0)
        ):
            present[row] = 0.0
            span = self.span(present)
            present[row] = 1.0
            if span.misses(self.x[[row]])[0]:  # and not merely very remote
                found[int(row)] = span.free
        return found

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `rows` that can go, and the directions that the others alone determine.

        Under a flat prior such a row is fitted exactly and affects nothing else, so that keeping it
        gives every identified quantity its posterior without the row.
        """
        weights = (self.weights > 0).astype(float)
        weights[rows] = 0.0
        needed = restore_rank(self.x, weights, rows[self.weights[rows] > 0])
        if not len(needed):
            return rows, np.zeros((len(self.columns), 0))
        return rows[~np.isin(rows, needed)], self.span(weights).free

    def can_spare(self, weights: np.ndarray) -> bool:
        """Whether these weights leave enough rows to learn the scale."""
        return moments.scale_order(self.problem.refit(weights=weights), max(map(len, self.flat))) > 0

    def moved(self, directions: np.ndarray, reweighter: Reweighter, quantities: Quantities) -> np.ndarray:
        """Which quantities depend on the coefficients along `directions`."""
        result = np.zeros(quantities.size, bool)
        p = self.problem.n_columns
        before, priors = quantities.standard, self.problem.coefficient_prior
        assert isinstance(priors, tuple)  # a joint prior is proper, and leaves no direction free
        for direction in directions.T:
            step = np.zeros(reweighter.draws.shape[1])
            raw = direction.copy()
            raw[0] -= self.centre @ direction
            for response in range(self.problem.n_responses):
                places = response * p + np.array(self.columns)
                if not any(priors[place].proper for place in places[direction != 0]):
                    step[places] = raw
            if step.any():
                # Each draw moves towards its neighbour's place, so that functions stay in their domains.
                sd = reweighter.parameters.sd
                lead = np.argmax(np.abs(step) / sd)
                along = np.roll(reweighter.draws[:, lead], 7) - reweighter.draws[:, lead]
                after = quantities.at(reweighter.draws + np.outer(along, step / step[lead]))
                result |= (np.abs(after - before) > 1e-6).any(axis=0)
        return result


@dataclass(frozen=True)
class Deleted:
    effects: Effects  # NaN wherever the posterior without the row is improper
    total_error: float  # of the sum of the log ratios over every copy of the rows


def delete_each(reweighter: Reweighter, quantities: Quantities) -> Deleted:
    """Delete one copy of each row in turn."""
    problem = reweighter.problem
    identification, amounts = Identification(problem), one_copy(problem)
    copies = np.maximum(identification.weights, 1.0)
    with runtime.single_threaded_blas():
        lone = identification.lone_rows(amounts)
    lightest = identification.weights.copy()
    lightest[np.argmax(amounts)] -= amounts.max()
    impossible = np.zeros(len(amounts), bool) if identification.can_spare(lightest) else amounts > 0
    impossible[list(lone)] = False
    amounts[impossible] = amounts[list(lone)] = 0.0
    noise = np.zeros(BATCHES)

    def tally(rows: np.ndarray, weighted: Weighted, accepted: np.ndarray) -> None:
        noise[: len(weighted.noise)] += weighted.noise[:, accepted, 0] @ copies[rows[accepted]]

    changes = Deletions(problem, amounts)
    effects = reweighter.weigh(changes, quantities, tally)
    reweighter.repair(effects, changes, quantities, np.flatnonzero(effects.unreliable))
    _blank(effects, np.flatnonzero(impossible), np.ones(quantities.size, bool))
    for row, directions in lone.items():
        _blank(effects, np.array([row]), identification.moved(directions, reweighter, quantities))
    # The refits all share the error of the first fit's evidence.
    refitted = effects.refitted & ~np.isnan(effects.log_ratios)
    common = reweighter.fit.log_evidence_error
    own = copies[refitted] ** 2 @ np.maximum(effects.log_ratio_errors[refitted] ** 2 - common**2, 0)
    variance = batch_error(noise) ** 2 + own + (common * copies[refitted].sum()) ** 2
    return Deleted(effects, float(np.sqrt(variance)))


def delete_group(reweighter: Reweighter, quantities: Quantities, rows: np.ndarray) -> Effects:
    """Delete every copy of all of `rows` at once."""
    problem, identification = reweighter.problem, Identification(reweighter.problem)
    if not weights_without(problem, rows).any():
        raise ValueError("rows holds every row of the data, so nothing would be left to fit")
    with runtime.single_threaded_blas():
        rows, directions = identification.split(rows)
    weights = weights_without(problem, rows)
    everything = np.zeros(1, np.intp)
    if not identification.can_spare(weights):
        effects = Effects.none(1, quantities.size)
        _blank(effects, everything, np.ones(quantities.size, bool))
        return effects

    def log_weight(draws: np.ndarray) -> np.ndarray:
        total = np.zeros(len(draws))
        for first in range(0, len(rows), 256):
            part = rows[first : first + 256]
            total -= problem.log_likelihood(draws, part) @ identification.weights[part]
        return total

    effects = reweighter.whole(problem.refit(weights=weights), quantities, log_weight)
    if directions.size:
        _blank(effects, everything, identification.moved(directions, reweighter, quantities))
    return effects


def _blank(effects: Effects, places: np.ndarray, unidentified: np.ndarray) -> None:
    effects.log_ratios[places] = effects.log_ratio_errors[places] = np.nan
    effects.shifts[np.ix_(places, unidentified)] = effects.errors[np.ix_(places, unidentified)] = np.nan
