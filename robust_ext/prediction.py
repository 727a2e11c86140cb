"""What a fit says about rows, old or new. Rows are taken a few at a time, never all against all draws."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from robust_ext import limits, runtime
from robust_ext.new_rows import NewRows
from robust_ext.problem import Problem

Floats = NDArray[np.float64]

_MOST_DRAWS = 8000
_LEAST_RADII = 6000
_DIRECTIONS = 8
_LEAST_STRATA = 2000
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_HUGE = 1e100  # the heaviest tails pass the largest float, and still have to be scaled and sorted


def thinned(draws: Floats, most: int) -> Floats:
    """At most `most` of the draws, evenly spaced, as (draw, parameter)."""
    flat = draws.reshape(-1, draws.shape[-1])
    return flat if len(flat) <= most else flat[np.arange(most) * len(flat) // most]


def _draws_to_average(problem: Problem, draws: Floats) -> Floats:
    """Enough draws for a row's average: the more rows pin down each parameter, the less the draws differ."""
    return thinned(draws, min(max(100_000 * problem.size // len(problem.table), 100), 2000))


def quantiles_of_sorted(ordered: Floats, probabilities: list[float]) -> Floats:
    """Quantiles along the last axis, which is sorted; as `np.quantile` gives them."""
    place = np.array(probabilities) * (ordered.shape[-1] - 1)
    below, above = ordered[..., np.floor(place).astype(int)], ordered[..., np.ceil(place).astype(int)]
    return below + (above - below) * (place % 1)


def _chunks(n: int, width: int, label: str) -> Iterator[slice]:
    with runtime.single_threaded_blas(), runtime.progress(n, label) as bar:
        for rows in limits.row_chunks(n, width, least=16):
            yield rows
            bar.update(rows.stop - rows.start)


def mean_distances(problem: Problem, draws: Floats) -> Floats:
    """The posterior mean of each row's standardised residual, or of its Mahalanobis distance."""
    draws = _draws_to_average(problem, draws)
    result = np.empty(len(problem.table))
    for rows in _chunks(len(result), len(draws) // 4, "distances"):
        result[rows] = problem.distances(draws, rows).mean(axis=0)
    return result


class Predictor:
    """The draws of one fit, arranged for prediction."""

    def __init__(self, problem: Problem, draws: Floats) -> None:
        self._problem = problem
        self._all_draws = draws.reshape(-1, draws.shape[-1])
        self._draws = thinned(draws, _MOST_DRAWS)
        self._coefficients = problem.split(self._draws)[0]

    def _errors(self, draws: Floats, rng: np.random.Generator, count: int) -> Floats:
        """`count` errors for each draw, from that draw's scatter and shapes: (draw, count, k)."""
        _, scatter, shapes = self._problem.split(draws)
        standard = self._problem.family.members(shapes, self._problem.n_responses).draw(rng, count)
        with np.errstate(over="ignore", invalid="ignore"):
            return standard @ np.linalg.cholesky(scatter).swapaxes(-1, -2)

    def _error_pool(self, scales: Floats, shapes: Floats) -> Floats:
        """(draw, many): one coordinate of standard errors, spread far more evenly than random ones are."""
        k, count = self._problem.n_responses, -(-_LEAST_RADII // len(shapes))
        # Steps of the golden ratio give draws of similar scale tail probabilities that are far apart.
        start = (scales.argsort().argsort() * _GOLDEN_RATIO + 0.5) % 1
        tails = (start[:, None] + np.arange(count)) / count
        pool = self._problem.family.members(shapes, k).radius(tails).clip(max=_HUGE)[..., None]
        if k > 1:
            pool = pool * np.sqrt(
                np.random.default_rng(0).beta(0.5, (k - 1) / 2, (*tails.shape, _DIRECTIONS))
            )
        return np.concatenate([pool, -pool], axis=-1).reshape(len(shapes), -1)

    @cached_property
    def _stratified_errors(self) -> list[tuple[Floats, NDArray[np.intp]]]:
        """For each response, errors at evenly spaced quantiles of a pool, and the draw that each is from.

        One random error a draw would leave the ends of an interval uncertain by a tenth of the scale. These
        have the same joint law with the coefficients, and only the noise of the whole pool.
        """
        _, scatter, shapes = self._problem.split(self._draws)
        scales = np.sqrt(np.diagonal(scatter, axis1=1, axis2=2))
        standard = self._error_pool(np.log(scales).sum(axis=1), shapes)
        # From the least error to the greatest, as the interpolation of quantiles assumes.
        strata = np.linspace(0, standard.size - 1, max(len(scales), _LEAST_STRATA)).round().astype(int)
        result = []
        for scale in scales.T:
            pool = (standard * scale[:, None]).ravel()
            chosen = pool.argsort()[strata]
            result.append((pool[chosen], chosen // standard.shape[1]))
        return result

    def intervals(self, rows: NewRows, level: float, observation: bool, has_mean: bool) -> Floats:
        """(3, row, response): the estimate of the mean response, and an interval for it or an observation."""
        ends = [(1 - level) / 2, (1 + level) / 2]
        result = np.empty((3, len(rows.X), self._problem.n_responses))
        means = self._problem.split(self._all_draws.mean(axis=0))[0]
        for response, coefficients in enumerate(self._coefficients.swapaxes(0, 1)):
            out = result[:, :, response]
            paired = coefficients
            if observation:
                errors, owners = self._stratified_errors[response]
                paired = coefficients[owners]
            for chunk in _chunks(len(rows.X), len(paired), "predicting"):
                X = rows.X[chunk]
                out[0, chunk] = X @ means[response] if has_mean else np.median(X @ coefficients.T, axis=1)
                values = X @ paired.T
                if observation:
                    values += (
                        errors if rows.relative_scale is None else rows.relative_scale[chunk, None] * errors
                    )
                values.sort(axis=1)
                out[1:, chunk] = quantiles_of_sorted(values, ends).T
        return result if rows.offset is None else result + rows.offset

    def simulate(self, rows: NewRows, size: int, observation: bool, rng: np.random.Generator) -> Floats:
        """(size, row, response): draws of the mean response, or of new observations."""
        total = len(self._all_draws)
        draws = self._all_draws[np.arange(size) * total // size]
        result = np.empty((size, len(rows.X), self._problem.n_responses))
        for chunk in _chunks(size, result[0].size, "simulating"):
            result[chunk] = rows.X @ self._problem.split(draws[chunk])[0].swapaxes(-1, -2)
            if observation and len(rows.X):
                errors = self._errors(draws[chunk], rng, len(rows.X))
                result[chunk] += (
                    errors if rows.relative_scale is None else errors * rows.relative_scale[:, None]
                )
        if rows.offset is not None:
            result += rows.offset
        return result

    def surprise(self, rows: NewRows) -> Floats:
        """(row, 3): mean distance, log predictive density, and the chance of a row at least as far out."""
        result = np.empty((len(rows.X), 3))
        if rows.y is None or not len(result):
            return result
        problem = self._problem.refit(
            table=np.hstack([rows.X, rows.y]),
            weights=None,
            relative_scale=rows.relative_scale,
            offset=rows.offset,
        )
        draws = _draws_to_average(self._problem, self._draws)
        members = problem.family.members(problem.split(draws)[2], problem.n_responses)
        for chunk in _chunks(len(result), 4 * len(draws), "scoring"):
            distances = problem.distances(draws, chunk)
            result[chunk, 0] = distances.mean(axis=0)
            result[chunk, 1] = _log_mean_exp(problem.log_likelihood(draws, chunk))
            result[chunk, 2] = np.exp(members.log_tail(distances)).mean(axis=0)
        return result


def _log_mean_exp(values: Floats) -> Floats:
    peak = np.maximum(values.max(axis=0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return peak + np.log(np.exp(values - peak).mean(axis=0))
