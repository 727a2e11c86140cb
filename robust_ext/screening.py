"""Tests whether any rows lie too far from the rest for normal errors, masked groups included.

A set of rows is judged by the least of their prediction residuals from the normal fit to the other
rows. The search starts from the half of the data that the high-breakdown fit prefers and takes rows
back until those left out are significant, as in the forward search of Hadi and Simonoff (1993).
Rows with remote predictors, and rows shifted together, are then tested as groups.
Nothing here depends on units or on the origin. benchmarks/verdict.py measures the error rates.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from robust_ext import runtime
from robust_ext.problem import Problem
from robust_ext.remote import remote_rows, remoteness
from robust_ext.shifted import shifted_rows
from robust_ext.subsets import SubsetFit, Subsets, restore_rank, tail_probability

# Set by simulation, with the surcharge in `log_chance`: one row takes nearly half of the 5% of false
# alarms allowed, and groups no more than the rest in any design tried.
ROW_LEVEL, LEVEL = 0.0225, 0.015
REMOTE_LEVEL = 0.01  # of the test on rows with remote predictors, which few designs have
NAMING_LEVEL = 0.05  # the chance of naming a clean row, once there are outliers
REMOTE = 0.5  # leverage
PEELED, AMPLE = 6, 200  # with ample rows to spare, the trimmed fit can be trusted
DIFFUSE_ROWS = 20
TIE = 1e-9


@dataclass(frozen=True)
class Screening:
    """The rows found, and every row's standing against the normal fit to the others."""

    outliers: np.ndarray  # positions, worst first
    p_value: float  # of the set found, allowing for the search; of the worst row if there is none
    residuals: np.ndarray  # (n,) studentised; a Mahalanobis distance for several responses
    row_p_values: np.ndarray  # (n,) each row on its own
    leverage: np.ndarray  # (n,) of one copy, among all the rows
    testable: bool  # false when the rows are too few for any of them to stand out
    diffuse: bool  # whether the outliers are a tail that shades into the rest, and not a group apart
    lone: np.ndarray  # rows that alone determine a coefficient, and so cannot be tested
    ambiguous: np.ndarray  # rows that disagree with an outlier while nothing else can say which is wrong


def screen(problem: Problem) -> Screening:
    """Look for rows that normal errors cannot explain. The problem's family and priors play no part."""
    with runtime.single_threaded_blas():
        return _screen(problem, _Search(Subsets(problem)))


def _screen(problem: Problem, search: _Search) -> Screening:
    whole, testable = search.whole, search.most > 0
    fit, p_value = whole, search.worst_row_p_value()
    if testable:
        fit, p_value = _far_rows(problem, search) or (fit, p_value)
        remote = remote_rows(problem.table[:, : problem.n_columns], search.data.weights)
        for test in (functools.partial(search.remote_group, remote), search.shifted_group):
            if group := test(fit):
                fit, p_value = group[0], min(p_value, group[1])
    distances = np.sqrt(fit.squares)
    lone, stranded = (fit.kept & (search.data.copy * each.leverage > 1 - 1e-11) for each in (whole, fit))
    outliers, p_values = search.left_out(fit), search.data.p_values(fit, np.arange(len(distances)))
    p_values[~search.present] = 1.0  # a row of weight 0 is no evidence of anything
    marginal = search.data.weights[outliers] @ (search.total * p_values[outliers] > LEVEL)
    return Screening(
        # A remote row is hard to predict, so its studentised residual understates the harm that it does.
        outliers[_descending(distances[outliers] * (1 + fit.leverage[outliers]))],
        p_value,
        distances * fit.signs if problem.n_responses == 1 else distances,
        p_values,
        search.data.copy * whole.leverage,
        testable,
        bool(marginal >= max(DIFFUSE_ROWS, search.data.weights[outliers].sum() / 5)),
        np.flatnonzero(lone),
        np.flatnonzero(stranded & ~lone),
    )


def _far_rows(problem: Problem, search: _Search) -> tuple[SubsetFit, float] | None:
    squares = _high_breakdown_squares(problem)
    starts = [lambda: search.without(search.farthest(squares)), search.peel]
    if search.data.p > problem.intercept:
        starts.append(lambda: search.central_half(squares))
    ends = []
    with runtime.progress(len(starts), "Looking for outliers") as bar:
        for start in starts:
            ends.append(search.take_back(start()))
            bar.update()
    found = min(filter(None, ends), key=search.log_chance, default=None)
    return (search.trim(search.extend(found)), search.set_p_value(found)) if found else None


def _descending(values: np.ndarray) -> np.ndarray:
    """An order in which values that differ by rounding alone keep their places, whatever the units."""
    return np.argsort(-np.round(np.log(np.maximum(values, 1e-300)), 7), kind="stable")


def _high_breakdown_squares(problem: Problem) -> np.ndarray:
    coefficients, p = problem.survey.coefficients[0], problem.n_columns
    residuals = problem.table[:, p:] - problem.table[:, :p] @ coefficients.T
    if problem.offset is not None:
        residuals -= problem.offset
    if problem.relative_scale is not None:
        residuals /= problem.relative_scale[:, None]
    white = residuals @ problem.survey.roots[0]
    return np.einsum("ij,ij->i", white, white)


class _Search:
    def __init__(self, data: Subsets) -> None:
        self.data = data
        self.present = data.weights > 0
        self.total = float(data.weights.sum())
        self.whole = data.fit(self.present)
        # Outliers are a minority, and the rest must leave the scale something to go on.
        spare = self.total - self.whole.rank - (data.k - 1 if data.known is None else 0)
        self.most = math.floor(spare / 2 + TIE)

    def left_out(self, fit: SubsetFit) -> np.ndarray:
        rows = np.flatnonzero(self.present & ~fit.kept)
        return rows[_descending(fit.squares[rows])]

    def without(self, rows: np.ndarray) -> SubsetFit:
        """The fit without `rows` (worst first), save the best of them that a coefficient cannot spare."""
        kept = self.present.copy()
        kept[rows] = False
        fit = self.data.fit(kept)
        needed = rows[fit.unpredictable[rows]][::-1]
        if len(needed):
            kept[restore_rank(self.data.x, self.data.weights * kept, needed)] = True
            fit = self.data.fit(kept)
        return fit

    def leading(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.cumsum(self.data.weights[rows]) <= self.most + TIE]

    def farthest(self, squares: np.ndarray) -> np.ndarray:
        order = _descending(squares)
        return self.leading(order[self.present[order]])

    def central_half(self, squares: np.ndarray) -> SubsetFit:
        """Leave out remote predictors too: a tight, far cluster can capture even a trimmed fit."""
        fit = self.without(self.farthest(squares + remoteness(self.data.x, self.present)[0]))
        # One concentration step, which sees through correlated predictors.
        return self.without(self.farthest(squares + fit.leverage * (self.data.weights @ fit.kept)))

    def remote_group(self, remote: np.ndarray, found: SubsetFit) -> tuple[SubsetFit, float] | None:
        """`found`, also without the `remote` rows that the others mispredict; a p-value (Simes 1986)."""
        known, weights = self.left_out(found), self.data.weights
        remote = remote[found.kept[remote]]
        if not 1 < weights[remote].sum() <= self.most - weights[known].sum():
            return None
        fit = self.without(np.concatenate([known, remote]))
        rows = self.left_out(fit)
        rows = rows[np.isin(rows, remote)]
        counts = np.cumsum(weights[rows])
        p_values = weights[remote].sum() * self.data.p_values(fit, rows) / counts
        # A row on its own has had its test.
        if not (passing := np.flatnonzero((p_values <= REMOTE_LEVEL) & (counts > 1))).size:
            return None
        # One member left inside would pull the fit to its group, so add those more like it than not.
        size, distances = passing[-1] + 1, np.sqrt(fit.squares[rows])
        typical, usual = distances[np.searchsorted(counts, counts[size - 1] / 2)], math.sqrt(self.data.k - 1)
        for _ in range(3):
            odds = (counts[size - 1] + 1) / (counts[-1] - counts[size - 1] + 1)
            cut = (typical + usual) / 2 - math.log(odds) / (typical - usual)
            size = max(size, np.count_nonzero(distances > cut))
        return self.without(np.union1d(known, rows[:size])), float(p_values[passing].min())

    def shifted_group(self, found: SubsetFit) -> tuple[SubsetFit, float] | None:
        """`found`, also without a group that is shifted as a whole; its p-value."""
        known = self.left_out(found)
        # The rows already found may be the group's far side, or may be gross enough to hide it.
        for kept in [self.present, found.kept][: 1 + bool(len(known))]:
            group = shifted_rows(self.data, kept)
            if group and found.kept[group[0]].any():
                rows = np.union1d(known, group[0])
                return (self.without(rows), group[1]) if self.data.weights[rows].sum() <= self.most else None
        return None

    def peel(self) -> SubsetFit:
        """Remove the worst rows one by one: with few rows per coefficient, trimming is too erratic."""
        fit = self.whole
        for _ in range(PEELED if self.most < AMPLE else 1):
            inside = np.flatnonzero(fit.kept)
            worst = inside[fit.squares[inside] >= fit.squares[inside].max() * (1 - TIE)]
            rows = np.concatenate([self.left_out(fit), worst])
            if len(self.leading(rows)) < len(rows):
                break
            fit = self.without(rows)
        return fit

    def discoveries(self, fit: SubsetFit, rows: np.ndarray, among: float, level: float = LEVEL) -> np.ndarray:
        """The first of `rows` (worst first) that pass Benjamini and Hochberg's (1995) step-up rule."""
        limits = np.maximum(level * np.cumsum(self.data.weights[rows]), ROW_LEVEL * self.data.copy[rows])
        passing = among * self.data.p_values(fit, rows) <= limits
        return rows[: np.flatnonzero(passing)[-1] + 1] if passing.any() else rows[:0]

    def take_back(self, fit: SubsetFit) -> SubsetFit | None:
        """Return rows to the fit until those still left out are significant; None if none remain."""
        while len(rows := self.left_out(fit)):
            remaining = self.discoveries(fit, rows, self.total)
            if len(remaining) == len(rows):
                if self.set_p_value(fit) <= (LEVEL if self.data.weights[rows].sum() > 1 else ROW_LEVEL):
                    return fit
                weakest = fit.squares[rows[-1 - len(rows) // 20]]
                remaining = rows[fit.squares[rows] > weakest * (1 + TIE)]
            # A remote row may look innocent only because it is ill predicted, and once inside it hides
            # its neighbours. It waits until the rows that plainly fit are back.
            back = rows[len(remaining) :]
            waiting = (fit.leverage[back] > REMOTE) & (
                fit.squares[back] * (1 + fit.leverage[back]) > 9 * self.data.k
            )
            if not waiting.all():
                remaining = np.concatenate([remaining, back[waiting]])
            if not len(remaining):
                break
            fit = self.without(remaining)
        return None

    def log_chance(self, fit: SubsetFit) -> float:
        """That clean data hold, anywhere, as many unrelated rows all so far from the fit to the others."""
        rows, k = self.left_out(fit), self.data.k
        size, least = float(self.data.weights[rows].sum()), fit.squares[rows[-1]]
        # Each row that is granted widens the scale against which the next is judged.
        granted = np.arange(np.ceil(size))
        squares = least * (1 + granted / fit.df) / (1 + granted * least / fit.df / k)
        chances = np.maximum(tail_probability(squares, fit.df + granted, k), 1e-300)
        log_sets = -np.log1p(self.total) - special.betaln(self.total - size + 1, size + 1)
        # The price of trying every size, and of a fit with few rows to spare. Set by simulation.
        price = (2 * size + 3 * (k - 1)) / fit.df + fit.rank / self.total
        surcharge = 0.8 * min(max(size - 1, 0), 1) + max(size - 1, 0) * price
        return float(log_sets + np.log(chances) @ np.minimum(size - granted, 1) + surcharge)

    def set_p_value(self, fit: SubsetFit) -> float:
        rows = self.left_out(fit)
        # Rows that share their predictors stand or fall together, and count as one.
        clustered = self.data.p_values(fit, rows[-1:])[0] * self.total / self.data.weights[rows].sum()
        return float(min(max(np.exp(min(self.log_chance(fit), 0.0)), clustered), 1.0))

    def worst_row_p_value(self) -> float:
        rows = np.flatnonzero(self.present)
        worst = rows[[np.argmax(self.whole.squares[rows])]]
        return float(min(self.total * self.data.p_values(self.whole, worst)[0], 1.0))

    def extend(self, fit: SubsetFit) -> SubsetFit:
        """Add outliers that were inside from the start, as in a category that the start knew little of."""
        while True:
            inside = np.flatnonzero(fit.kept)
            worst = inside[_descending(fit.squares[inside])]
            worst = worst[self.total * self.data.p_values(fit, worst) <= LEVEL]
            before = self.left_out(fit)
            rows = self.leading(np.concatenate([before, worst]))
            if len(rows) <= len(before):
                return fit
            wider = self.without(rows)
            if len(self.left_out(wider)) <= len(before) or self.set_p_value(wider) > LEVEL:
                return fit
            fit = wider

    def trim(self, fit: SubsetFit) -> SubsetFit:
        """Take back marginal rows that pass only because gross ones have lowered the bar."""
        rows = self.left_out(fit)
        gross = self.total * self.data.p_values(fit, rows) <= LEVEL
        others = self.total - self.data.weights[rows[gross]].sum()
        if gross.all() or not gross.any():
            return fit
        marginal = self.discoveries(fit, rows[~gross], others, NAMING_LEVEL)
        if len(marginal) == np.count_nonzero(~gross):
            return fit
        return self.without(np.concatenate([rows[gross], marginal]))
