"""Least squares on a subset of the rows, and what such a subset can and cannot determine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from robust_ext import limits
from robust_ext.problem import Problem

RANK_TOLERANCE = 1e-11
SPAN_TOLERANCE = 1e-7


def frequencies(problem: Problem) -> np.ndarray:
    """How many copies of each row there are."""
    return np.ones(len(problem.table)) if problem.weights is None else problem.weights


def one_copy(problem: Problem) -> np.ndarray:
    """The weight of one copy of each row: all of a row that weighs less than 1."""
    return np.minimum(frequencies(problem), 1.0)


def weights_without(problem: Problem, rows: ArrayLike) -> np.ndarray:
    weights = frequencies(problem).copy()
    weights[np.asarray(rows, dtype=np.intp)] = 0.0
    return weights


def column_means(problem: Problem) -> np.ndarray:
    """The centre of the design."""
    weights = frequencies(problem)
    means = weights @ problem.table[:, : problem.n_columns] / weights.sum()
    means[: problem.intercept] = 1.0
    return means


def thinned(weights: np.ndarray) -> np.ndarray:
    """Enough of the rows that are present for a rough median."""
    present = np.flatnonzero(weights)
    return present[:: 1 + len(present) // 2000]


@dataclass(frozen=True)
class Span:
    """The directions in coefficient space that some rows determine, and those that they leave free."""

    whitener: np.ndarray  # (p, rank): x @ whitener has the squared length x' (X'X)^+ x
    free: np.ndarray  # (p, p - rank), orthonormal once multiplied by `units`
    units: np.ndarray  # (p,) the columns' lengths

    @classmethod
    def of(cls, triangle: np.ndarray) -> tuple[Span, np.ndarray]:
        """From the R of a QR factorisation; also its left singular vectors."""
        units = np.sqrt(np.einsum("ij,ij->j", triangle, triangle))
        units[units == 0] = 1.0
        left, values, right = np.linalg.svd(triangle / units)
        rank = int(np.count_nonzero(values > RANK_TOLERANCE))
        right[rank:] *= np.abs(right[rank:]) > RANK_TOLERANCE  # columns that take no part
        directions = right.T / units[:, None]
        return cls(directions[:, :rank] / values[:rank], directions[:, rank:], units), left

    def leverage(self, x: np.ndarray) -> np.ndarray:
        white = x @ self.whitener
        return np.einsum("ij,ij->i", white, white)

    def misses(self, x: np.ndarray) -> np.ndarray:
        """Which rows of `x` have a prediction that is not determined."""
        if not self.free.size:
            return np.zeros(len(x), bool)
        return np.abs(x @ self.free).max(axis=1) > SPAN_TOLERANCE * np.abs(x / self.units).max(axis=1)


def triangle(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The square R of the weighted table's QR factorisation, built in blocks to spare memory."""
    width = table.shape[1]
    result = np.zeros((width, width))
    for rows in limits.row_chunks(len(table) if width else 0, width, least=4 * width + 1):
        block = table[rows] * np.sqrt(weights[rows, None])
        result[:] = np.linalg.qr(np.concatenate([result, block]), mode="r")
    return result


def restore_rank(x: np.ndarray, weights: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The fewest of `candidates`, earliest first, to add so that all of them can be predicted."""
    weights, added = weights.copy(), []
    while len(candidates):
        candidates = candidates[Span.of(triangle(x, weights))[0].misses(x[candidates])]
        if len(candidates):
            added.append(candidates[0])
            weights[candidates[0]] = 1.0
            candidates = candidates[1:]
    return np.array(added, dtype=np.intp)


@dataclass(frozen=True)
class SubsetFit:
    """How far each row lies from the normal fit to a subset that, if need be, has lost one copy of it."""

    kept: np.ndarray  # (n,) bool
    squares: np.ndarray  # (n,) the squared prediction residual over its estimated variance
    signs: np.ndarray  # (n,) of the residual of the first response
    leverage: np.ndarray  # (n,)
    unpredictable: np.ndarray  # (n,) bool: outside the span of the subset
    rank: int
    df: float  # the subset's residual degrees of freedom; infinite for a known scale


def _step(values: np.ndarray) -> float:
    """The spacing of the grid that the values lie on; 0 if they show none."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if len(gaps) == 1:
        return float(gaps[0]) if counts.min() >= max(len(values) / 5, 2) else 0.0
    least = gaps.min(initial=np.inf)
    return float(least) if np.count_nonzero(gaps < least * (1 + 1e-6)) > 1 else 0.0


class Subsets:
    """A problem's rows with offsets and error bars taken out, ready for least squares on any subset."""

    def __init__(self, problem: Problem) -> None:
        self.k, self.p = problem.n_responses, problem.n_columns
        self.weights = frequencies(problem)
        self.copy = one_copy(problem)
        self.table, sample = problem.table.copy(), thinned(self.weights)
        if problem.offset is not None:
            self.table[:, self.p :] -= problem.offset
        if problem.intercept:
            self.table[:, 1:] -= np.median(self.table[sample, 1:], axis=0)
        if problem.relative_scale is not None:
            self.table /= problem.relative_scale[:, None]
        self.x = self.table[:, : self.p]
        # A value one step from its neighbours owes that to rounding, however many of those are tied.
        steps = np.array([_step(y) for y in problem.table[sample, self.p :].T])
        if problem.relative_scale is not None:
            steps /= np.median(problem.relative_scale[sample])
        self.floor = np.maximum(np.maximum(problem.survey.resolution, steps / 2), 1e-150)
        self.known = (
            np.linalg.inv(np.linalg.cholesky(problem.scale)).T
            if isinstance(problem.scale, np.ndarray)
            else None
        )

    def fit(self, kept: np.ndarray) -> SubsetFit:
        p, weights, copy = self.p, self.weights * kept, self.copy * kept
        factor = triangle(self.table, weights)
        span, left = Span.of(factor[:p, :p])
        rank = span.whitener.shape[1]
        rotated = left.T @ factor[:p, p:]
        residuals = self.table[:, p:] - self.x @ (span.whitener @ rotated[:rank])
        leverage = span.leverage(self.x)
        spare = 1 - copy * leverage
        if self.known is None:
            df = float(weights.sum()) - rank
            white = residuals @ self._whitener(np.concatenate([rotated[rank:], factor[p:, p:]]), df)
            share = np.einsum("ij,ij->i", white, white)
            squares = share * np.maximum(df - copy, 0) / np.maximum(spare - copy * share, 1e-15)
        else:
            df = np.inf
            white = residuals @ self.known
            squares = np.einsum("ij,ij->i", white, white) / np.maximum(spare, 1e-15)
        squares /= 1 + (1 - copy) * leverage
        unpredictable = span.misses(self.x) & ~kept
        squares[unpredictable | (spare < SPAN_TOLERANCE)] = 0.0
        return SubsetFit(kept, squares, np.sign(residuals[:, 0]), leverage, unpredictable, rank, df)

    def _whitener(self, root: np.ndarray, df: float) -> np.ndarray:
        """The inverse root of the residuals' sums of squares, which ties may not shrink below the floor."""
        floor = self.floor * np.sqrt(max(df, 1.0))
        units = np.maximum(np.sqrt(np.einsum("ij,ij->j", root, root)), floor)
        if self.k == 1:
            return 1 / units[:, None]
        _, values, right = np.linalg.svd(root / units, full_matrices=False)
        least = np.linalg.norm(right * (floor / units), axis=1)
        return right.T / np.maximum(values, least) / units[:, None]

    def p_values(self, fit: SubsetFit, rows: np.ndarray) -> np.ndarray:
        return tail_probability(fit.squares[rows], fit.df - self.copy[rows] * fit.kept[rows], self.k)


def tail_probability(squares: np.ndarray, df: np.ndarray, k: int) -> np.ndarray:
    """P(Hotelling's T² > squares); 1 where too few degrees of freedom are left to tell."""
    if np.isinf(df).all():
        return special.gammaincc(k / 2, squares / 2)
    enough = df > k - 1 + 1e-9
    df = np.where(enough, df, k)
    return np.where(enough, special.betainc((df - k + 1) / 2, k / 2, df / (df + squares)), 1.0)
