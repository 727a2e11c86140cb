"""A model as plain numbers, and the core objects that compute with it. No names, no pandas."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext import families, joint_prior, priors, runtime, scatter
from robust_ext._core import pointwise
from robust_ext._core import survey as core_survey
from robust_ext._core.generator import Mixture, Scaled
from robust_ext._core.parameters import Parameters
from robust_ext._core.rows import Rows
from robust_ext._core.target import Target
from robust_ext._core.workers import Workers
from robust_ext.checks import aligned

Array = NDArray[np.float64]

_SURVEY_SEED = np.random.SeedSequence(2004)  # fixed, so that the default prior depends on the data alone


@dataclass(frozen=True)
class Contamination:
    """`family`, with `ratio` times the squared scale, in place of the model's own.

    One copy of each of `rows` follows it. With `eps`, every other row follows it with that probability.
    """

    family: families.Family
    ratio: float
    rows: tuple[int, ...] = ()
    eps: float = 0.0

    def generator(self, dim: int) -> Scaled:
        """The contaminant in the core."""
        return Scaled(self.family.generator(dim), math.sqrt(self.ratio))


@dataclass(frozen=True, eq=False)
class Survey:
    """What the data show before any family is chosen."""

    coefficients: Array
    """(m, k, p) fits to start from: the reweighted high-breakdown fit, least squares, then rivals."""
    roots: Array
    """(m, k, k): for each fit the upper A, with A A' its inverse scatter."""
    resolution: Array
    """(k,): the smallest scale that each response can resolve; 0 if it is constant."""
    exact: Array
    """(k,): whether most rows fit that response exactly."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Trusts its input, which `Specification` has checked.

    A *draw* is a vector of reported parameters: the coefficients, response by response; if the scale is
    learned, the k scales and the correlations above the diagonal; then the learned shapes.
    """

    table: Array
    """(n, p + k), C-ordered: [X | Y]. X begins with ones if `intercept`."""
    n_responses: int
    intercept: bool
    family: families.Family
    coefficient_prior: joint_prior.CoefficientPrior
    scale: Array | priors.Prior
    """The known (k, k) scatter, or the prior that learns it."""
    weights: Array | None = None
    relative_scale: Array | None = None
    offset: Array | None = None
    contamination: Contamination | None = None
    _surveys: list[Survey] = field(default_factory=list, repr=False)

    @property
    def n_columns(self) -> int:
        """p, the columns of X."""
        return int(self.table.shape[1]) - self.n_responses

    @cached_property
    def shape_priors(self) -> tuple[priors.ScalarPrior, ...]:
        """The priors of the family's learned shapes."""
        return tuple(self.family.shape_priors(self.n_responses).values())

    @cached_property
    def blocks(self) -> tuple[slice, slice, slice]:
        """Where a draw has its coefficients, its scales and correlations, and its shapes."""
        k = self.n_responses
        first = self.n_columns * k
        second = first + (k * (k + 1) // 2 if isinstance(self.scale, priors.Prior) else 0)
        return slice(0, first), slice(first, second), slice(second, second + len(self.shape_priors))

    @property
    def size(self) -> int:
        """The length of a draw."""
        return int(self.blocks[2].stop)

    def refit(self, **changes: Any) -> Problem:
        """A changed copy that shares this problem's survey, and with it the default prior on the scale."""
        return dataclasses.replace(self, **changes, _surveys=[self.survey])

    def with_survey(self, survey: Survey) -> Problem:
        """A copy that takes a stored survey as its own."""
        return dataclasses.replace(self, _surveys=[survey])

    @property
    def survey(self) -> Survey:
        """Made on first use."""
        if not self._surveys:
            with runtime.workers(1) as workers:
                self._take_survey(self._rows(), workers)
        return self._surveys[0]

    @property
    def scale_floor(self) -> Array:
        """(k,): where the prior on each response's conditional scale stops."""
        return joint_prior.scale_floor(self.scale, self.survey.resolution, self.survey.exact)

    def high_breakdown(self) -> tuple[Array, Array]:
        """The (k, p) coefficients and (k, k) scatter of the best trimmed fit, reweighted."""
        factor = np.linalg.inv(self.survey.roots[0])
        return self.survey.coefficients[0].copy(), factor.T @ factor

    def split(self, draws: ArrayLike) -> tuple[Array, Array, Array]:
        """(..., k, p) coefficients, (..., k, k) scatter matrices and (..., s) shapes."""
        points = np.asarray(draws, dtype=float)
        k, lead = self.n_responses, points.shape[:-1]
        coefficients, reported, shapes = (points[..., block] for block in self.blocks)
        if isinstance(self.scale, priors.Prior):
            matrices = scatter.from_reported(reported, k)
        else:
            matrices = np.broadcast_to(self.scale, (*lead, k, k))
        return coefficients.reshape(*lead, k, self.n_columns), matrices, shapes

    def join(self, coefficients: Array, matrices: Array, shapes: Array) -> Array:
        """The inverse of `split`."""
        parts = [coefficients.reshape(*coefficients.shape[:-2], self.blocks[0].stop), shapes]
        if isinstance(self.scale, priors.Prior):
            parts.insert(1, scatter.to_reported(matrices))
        return np.concatenate(parts, axis=-1)

    def distances(self, draws: ArrayLike, rows: Any = None) -> Array:
        """(m, n): standardised residuals for one response, Mahalanobis distances for several."""
        return self._by_row(draws, rows, densities=False)

    def log_likelihood(self, draws: ArrayLike, rows: Any = None) -> Array:
        """(m, n): the log density of one copy of each row, under the model's own family."""
        result = self._by_row(draws, rows, densities=True)
        if self.relative_scale is not None:
            result -= self.n_responses * np.log(self.relative_scale[slice(None) if rows is None else rows])
        return result

    def log_prior(self, draws: ArrayLike) -> Array:
        """(m,): the prior's log density over the reported parameters."""
        return self._log_density(draws, likelihood=False, gradient=False)[0]

    @overload
    def log_posterior(self, draws: ArrayLike, gradient: Literal[False] = False) -> Array: ...
    @overload
    def log_posterior(self, draws: ArrayLike, gradient: Literal[True]) -> tuple[Array, Array]: ...
    def log_posterior(self, draws: ArrayLike, gradient: bool = False) -> Array | tuple[Array, Array]:
        """(m,): the log prior plus the log likelihood; -inf outside the support, where the gradient is 0."""
        values, slopes = self._log_density(draws, likelihood=True, gradient=gradient)
        return values if slopes is None else (values, slopes)

    def target(self, workers: Workers) -> Target:
        """The log posterior, for the core's searches and samplers."""
        return self._target(self._parameters(workers), workers)

    def pointwise_target(self, workers: Workers, rows: Any = None) -> Target:
        """A target that holds each of the chosen rows once, in order, whatever its weight."""
        table, relative_scale, offset = (
            aligned(part if part is None or rows is None else part[rows])
            for part in (self.table, self.relative_scale, self.offset)
        )
        held = Rows(table, self.n_responses, self._centred, None, relative_scale, offset)
        parameters = self._describe(held, np.zeros(self.n_responses))
        return Target(parameters, self.family.generator(self.n_responses), None, workers)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    @property
    def _centred(self) -> bool:
        """Centring moves the intercepts, so their priors must have no bounds."""
        if not self.intercept or isinstance(self.coefficient_prior, priors.MultivariateNormal):
            return self.intercept
        return all(
            prior.support == (-math.inf, math.inf) for prior in self.coefficient_prior[:: self.n_columns]
        )

    def _rows(self) -> Rows:
        swapped = () if self.contamination is None else self.contamination.rows
        return Rows(
            aligned(self.table),
            self.n_responses,
            self._centred,
            aligned(self.weights),
            aligned(self.relative_scale),
            aligned(self.offset),
            swapped,
        )

    def _take_survey(self, rows: Rows, workers: Workers) -> None:
        found = core_survey.Survey(rows, np.random.SFC64(_SURVEY_SEED), workers)
        self._surveys.append(Survey(found.coefficients, found.roots, found.floor, found.exact))

    def _parameters(self, workers: Workers) -> Parameters:
        rows = self._rows()
        if not self._surveys:
            self._take_survey(rows, workers)
        mixed = self.contamination is not None and self.contamination.eps > 0
        if isinstance(self.family, families.Normal) and not mixed and rows.n_main > rows.width:
            rows = rows.compress(workers)
        return self._describe(rows, self.scale_floor)

    def _describe(self, rows: Rows, floor: Array) -> Parameters:
        return joint_prior.parameters(rows, self.coefficient_prior, self.scale, self.shape_priors, floor)

    def _target(self, parameters: Parameters, workers: Workers) -> Target:
        generator, contaminant = self.family.generator(self.n_responses), None
        if self.contamination is not None:
            contaminant = self.contamination.generator(self.n_responses)
            if self.contamination.eps > 0:
                generator = Mixture(generator, contaminant, self.contamination.eps)
        return Target(parameters, generator, contaminant, workers)

    @cached_property
    def _kept_parameters(self) -> Parameters:
        """For callers who evaluate the density again and again. It may hold a second copy of the data."""
        with runtime.workers(1) as workers:
            return self._parameters(workers)

    def _points(self, draws: ArrayLike) -> Array:
        return aligned(draws).reshape(-1, self.size)

    def _by_row(self, draws: ArrayLike, rows: Any, densities: bool) -> Array:
        with runtime.workers(1) as workers:
            return pointwise.by_row(self.pointwise_target(workers, rows), self._points(draws), densities)

    def _log_density(self, draws: ArrayLike, likelihood: bool, gradient: bool) -> tuple[Array, Array | None]:
        points, block = self._points(draws), self.blocks[1]
        with runtime.single_threaded_blas():
            target = self._target(self._kept_parameters, Workers())
            values, slopes = pointwise.log_density(target, points, likelihood, gradient)
        if block.stop - block.start > 1:
            inside = np.isfinite(values)
            carried = None if slopes is None else slopes[inside, block]
            values[inside] += scatter.carry_density(points[inside, block], self.n_responses, carried)
            if slopes is not None:
                slopes[inside, block] = carried
        return values, slopes
