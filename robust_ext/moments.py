"""Which posterior means and sds exist. Draws always have both, so this is worked out from the tails.

The order of a distribution is the number below which its moments are finite: df for Student's t. It is
positive if the distribution is proper. The rates for flat priors follow Fernandez and Steel (1999).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from robust_ext import limits, priors, runtime
from robust_ext.problem import Problem
from robust_ext.sampling import Sample

Floats = NDArray[np.float64]

_SMALL_TABLE = 10_000


def prior_order(prior: priors.ScalarPrior, low: float = -math.inf) -> float:
    """The order of a prior on a parameter that is never below `low`; 0 or less if it is improper."""
    if max(prior.support[0], low) > -math.inf and prior.support[1] < math.inf:
        return math.inf
    kind, shape, _, df = prior.kernel
    return {"flat": -1.0, "jeffreys": 0.0, "student": df, "inverse_gamma": shape}.get(kind, math.inf)


def improper_columns(problem: Problem) -> set[tuple[int, ...]]:
    """For each response, the columns whose coefficients have improper priors; each such set once."""
    prior, k = problem.coefficient_prior, problem.n_responses
    if isinstance(prior, priors.MultivariateNormal):
        return {()}
    p = len(prior) // k
    return {tuple(j for j in range(p) if not prior[response * p + j].proper) for response in range(k)}


def _row_count(problem: Problem) -> float:
    return len(problem.table) if problem.weights is None else float(problem.weights.sum())


def scale_order(problem: Problem, unconstrained: int) -> float:
    """The order of a scale's posterior, when `unconstrained` columns have improper priors."""
    prior, k = problem.scale, problem.n_responses
    spare = _row_count(problem) - unconstrained
    if isinstance(prior, priors.InverseWishart):
        return spare + prior.df - (k - 1)
    if isinstance(prior, priors.LKJ):
        return spare + prior_order(prior.scale_prior, 0)
    if not isinstance(prior, priors.ScalarPrior):
        return math.inf
    if k == 1:
        return spare + prior_order(prior, 0)
    return spare - (2 * k if prior.kernel[0] == "flat" else k - 1)


def _anchoring_rows(problem: Problem, find_lone_rows: bool) -> Floats:
    """For each column, the weight of the fewest rows found that a runaway coefficient leaves unexplained."""
    X = problem.table[:, : problem.n_columns]
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    chunks = list(limits.row_chunks(len(X), X.shape[1], least=256))
    anchors = np.zeros(X.shape[1])
    for rows in chunks:
        anchors += weights[rows] @ (X[rows] != 0)
    for row, step in _high_leverage_rows(X, weights, problem.intercept, chunks) if find_lone_rows else ():
        # A gross leverage point only comes close to holding its direction alone: other rows move a little.
        moved = np.flatnonzero(step)
        terms = (X[rows][:, moved] * step[moved] * (weights[rows, None] > 0) for rows in chunks)
        if sum(np.count_nonzero(np.abs(t.sum(axis=1)) > 1e-7 * np.abs(t).sum(axis=1)) for t in terms) == 1:
            anchors[moved] = np.minimum(anchors[moved], weights[row])
    return anchors


def _high_leverage_rows(
    X: Floats, weights: Floats, intercept: bool, chunks: list[slice]
) -> Iterator[tuple[int, Floats]]:
    """Each row of leverage 1, such as the only one in its category, with the step that moves it alone."""
    centre = weights @ X * (intercept / weights.sum())
    centre[0] = 0.0
    gram: Any = 0.0
    for rows in chunks:
        part = (X[rows] - centre) * (weights[rows, None] > 0)
        gram = gram + part.T @ part
    squares = gram.diagonal()
    # The ridge is for collinear columns, which proper priors allow.
    factor, failed = lapack.dpotrf(gram + np.diag(1e-13 * squares + (squares == 0)))
    for rows in () if failed else chunks:
        whitened = lapack.dtrtrs(factor, (X[rows] - centre).T, trans=1)[0]
        for place in np.flatnonzero(np.einsum("ij,ij->j", whitened, whitened) > 1 - 1e-6):
            if weights[rows.start + place] > 0:
                step = lapack.dtrtrs(factor, whitened[:, place])[0]
                step[0] -= step @ centre
                size = np.abs(step) * np.sqrt(squares)
                yield rows.start + int(place), np.where(size > 1e-6 * size.max(), step, 0.0)


def _drawn_error_order(problem: Problem, sample: Sample) -> float:
    """The least order of the errors at the ends of the learned shapes' draws."""
    family, k = problem.family, problem.n_responses
    shapes = sample.draws.reshape(-1, problem.size)[:, problem.blocks[2]]
    ends = shapes[np.unique([shapes.argmin(axis=0), shapes.argmax(axis=0)])].tolist()
    fixed = (family.with_shapes(**dict(zip(family.learned, end, strict=True))) for end in ends)
    return min(member.tail_in(k).moments for member in fixed)


def moment_orders(problem: Problem, sample: Sample) -> Floats:
    """For each parameter, the order of its posterior: it has a mean if above 1, and an sd if above 2.

    An order above 2 may be only a lower bound.
    """
    k, p = problem.n_responses, problem.n_columns
    unconstrained = max(map(len, improper_columns(problem)))
    of_scale = scale_order(problem, unconstrained)
    orders = np.full(sample.draws.shape[-1], math.inf)
    if isinstance(problem.scale, priors.Prior):
        orders[p * k : p * k + k] = of_scale
    # The likelihood levels off as a shape grows, so its tail is its prior's.
    orders[problem.blocks[2]] = [prior_order(prior) for prior in problem.shape_priors]
    if isinstance(problem.coefficient_prior, priors.MultivariateNormal) or p == 0:
        return orders

    of_prior = np.array([prior_order(prior) for prior in problem.coefficient_prior]).reshape(k, p)

    def of_coefficients(tail: float) -> Floats:
        # A tail of order 0 has a logarithmic factor, which keeps the borderline moment finite.
        of_rows = anchors * (min(max(tail, 1e-9), 1e9) + k) - k
        return (of_rows.clip(-1, max(of_scale, -1)) + of_prior + 1).ravel()

    # The worst tail that the shapes' priors allow is quicker to find, and usually settles a small problem.
    drawn = bool(problem.shape_priors) and problem.table.size > _SMALL_TABLE
    tail = _drawn_error_order(problem, sample) if drawn else problem.family.tail_in(k).moments
    if tail == math.inf or of_prior.min() >= 2:
        orders[: p * k] = (max(of_scale, -1) + of_prior + 1).ravel()
        return orders
    with runtime.single_threaded_blas():
        anchors = _anchoring_rows(problem, find_lone_rows=tail <= 2)
    anchors = np.minimum(anchors, max(_row_count(problem) - p, 0) + 1)
    orders[: p * k] = of_coefficients(tail)
    if problem.shape_priors and not drawn and orders[: p * k].min() <= 2:
        orders[: p * k] = of_coefficients(_drawn_error_order(problem, sample))
    return orders
