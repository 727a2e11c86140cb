"""Which posterior means and sds exist. Draws always have both, so this is worked out from the tails.

The order of a distribution is the number below which its moments are finite: df for Student's t. It is
positive if the distribution is proper. The rates for flat priors follow Fernandez and Steel (1999).
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from robust_ext import limits, priors, runtime
from robust_ext.problem import Problem
from robust_ext.sampling import Sample

Floats = NDArray[np.float64]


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
    p = problem.n_columns
    X = problem.table[:, :p]
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    chunks = list(limits.row_chunks(len(X), p, least=256))
    anchors = np.zeros(p)
    for rows in chunks:
        anchors += weights[rows] @ (X[rows] != 0)
    if not find_lone_rows:
        return anchors
    # A row of leverage 1, such as the only one in its category, holds a direction alone in any coding.
    centre = np.average(X, axis=0, weights=weights) * problem.intercept
    centre[: problem.intercept] = 0.0
    gram = np.zeros((p, p))
    for rows in chunks:
        part = X[rows][weights[rows] > 0] - centre
        gram += part.T @ part
    lengths = np.sqrt(gram.diagonal(), where=gram.diagonal() > 0, out=np.ones(p))
    inverse = np.linalg.pinv(gram / lengths / lengths[:, None], rcond=1e-14, hermitian=True)
    for rows in chunks:
        part = (X[rows] - centre) / lengths
        directions = part @ inverse
        lone = (np.abs(np.einsum("ij,ij->i", directions, part) - 1) < 1e-9) & (weights[rows] > 0)
        for direction, weight in zip(directions[lone], weights[rows][lone], strict=True):
            step = direction / lengths
            step[0] -= step @ centre
            moved = np.abs(step * lengths) > 1e-6 * np.abs(direction).max()
            # A gross leverage point only comes close to 1: the other rows move too, if by little.
            if np.count_nonzero(np.abs(X @ (step * moved)) > 1e-12 * (np.abs(X) @ np.abs(step * moved))) == 1:
                anchors[moved] = np.minimum(anchors[moved], weight)
    return anchors


def error_order(problem: Problem, sample: Sample) -> float:
    """The order of the error distribution; for learned shapes, the least at the ends of their draws."""
    family, k = problem.family, problem.n_responses
    if not family.learned:
        return family.tail_in(k).moments
    shapes = sample.draws.reshape(-1, problem.size)[:, problem.blocks[2]]
    ends = shapes[np.unique([shapes.argmin(axis=0), shapes.argmax(axis=0)])].tolist()
    fixed = (family.with_shapes(**dict(zip(family.learned, end, strict=True))) for end in ends)
    return min(member.tail_in(k).moments for member in fixed)


def moment_orders(problem: Problem, sample: Sample) -> Floats:
    """For each parameter, the order of its posterior: it has a mean if above 1, and an sd if above 2."""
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

    of_prior = np.array([prior_order(prior) for prior in problem.coefficient_prior])
    of_likelihood = np.full(p, of_scale)
    if (of_prior < 2).any() and (tail := error_order(problem, sample)) < math.inf:
        with runtime.single_threaded_blas():
            anchors = _anchoring_rows(problem, find_lone_rows=tail <= 2)
        anchors = np.minimum(anchors, max(_row_count(problem) - p, 0) + 1)
        # A tail of order 0 has a logarithmic factor, which keeps the borderline moment finite.
        of_likelihood = np.minimum(of_likelihood, anchors * (max(tail, 1e-9) + k) - k)
    orders[: p * k] = np.maximum(np.tile(of_likelihood, k), -1) + of_prior + 1
    return orders
