"""Refuse, with the reason, problems whose posterior would be improper."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from robust_ext import checks, limits, moments, priors, runtime
from robust_ext.problem import Problem

Floats = NDArray[np.float64]

# The screen passes a column if this share of its sum of squares is left by the columns before it.
# Rounding in the Gram matrix, magnified by earlier pivots of this size, stays well below it.
_SCREEN = 1e-6
# A column is a combination of others if what is left of it is this small beside its spread, ...
_BESIDE_SPREAD = 1e-9
# ... or is only rounding in the terms of that combination, which can be far larger (timestamps).
_BESIDE_TERMS = 2e-14
_ASK = "or give the coefficients a proper prior, such as prior=priors.Normal(0, 10)"


def check(problem: Problem, column_names: Sequence[str], response_names: Sequence[str]) -> None:
    """Raise ValueError if there are too few rows, or collinear columns or responses, for the priors."""
    rows = len(problem.table) if problem.weights is None else int(np.count_nonzero(problem.weights))
    if rows == 0:
        raise ValueError("weights are all zero")
    unconstrained = moments.improper_columns(problem)
    _check_rows(problem, rows, max(map(len, unconstrained)))
    with runtime.single_threaded_blas():
        if _clearly_independent(problem):
            return
        _check_units(problem, [*column_names, *response_names])
        for columns in unconstrained:
            _check_columns(problem, list(columns), column_names)
        if _can_collapse(problem.scale):
            _check_responses(problem, rows, response_names)


def _check_rows(problem: Problem, rows: int, unconstrained: int) -> None:
    if rows >= unconstrained and moments.scale_order(problem, unconstrained) > 0:
        return
    size = f"{rows:,} row{'s' * (rows != 1)}"
    if problem.weights is not None and problem.weights.sum() < rows:
        size = f"weights, which count rows and add up to {problem.weights.sum():g},"
    unknown = [f"{unconstrained:,} coefficient{'s' * (unconstrained != 1)}"] * (unconstrained > 0)
    if isinstance(problem.scale, priors.Prior):
        k = problem.n_responses
        unknown.append("the scale" if k == 1 else f"the scatter of {k} responses")
    raise ValueError(
        f"too few rows: {size} cannot pin down {checks.listing(unknown)}; add rows, or give a proper prior "
        "such as prior=priors.Normal(0, 10) and scale=priors.HalfNormal(5)"
    )


def _chunks(problem: Problem) -> Iterator[Floats]:
    """The rows that count, a few at a time, with the offset taken from the responses."""
    table, weights, offset = problem.table, problem.weights, problem.offset
    for rows in limits.row_chunks(len(table), table.shape[1], least=256):
        part = table[rows]
        if offset is not None:
            part = part.copy()
            part[:, -problem.n_responses :] -= offset[rows]
        yield part if weights is None else part[weights[rows] > 0]


def _clearly_independent(problem: Problem) -> bool:
    with np.errstate(all="ignore"):
        gram: Any = sum(part.T @ part for part in _chunks(problem))
        factor, failed = lapack.dpotrf(gram, clean=False)
        least = _SCREEN * gram.diagonal() + len(problem.table) / limits.LARGEST_VALUE**2
        return not failed and bool((factor.diagonal() ** 2 > least).all())


def _check_units(problem: Problem, names: Sequence[str]) -> None:
    """Refuse a column so small that its squares would underflow."""
    largest = np.max([np.abs(part).max(axis=0, initial=0) for part in _chunks(problem)], axis=0)
    for name, size in zip(names, largest, strict=True):
        if 0 < size < 1 / limits.LARGEST_VALUE:
            raise ValueError(
                f"every value of {name} is smaller than {1 / limits.LARGEST_VALUE:g}; rescale it"
            )


def _triangle(problem: Problem, columns: list[int]) -> Floats:
    """R of a QR factorisation, after a scaling that changes no rank but lets no row drown the others."""
    table = problem.table
    sample = np.abs(table[:: len(table) // 1000 + 1, columns])
    sample.sort(axis=0)
    zeros = (sample == 0).sum(axis=0)
    typical = sample[(zeros + len(sample) - 1) // 2, np.arange(len(columns))]
    for place in np.flatnonzero(typical == 0):
        typical[place] = np.abs(table[:, columns[place]]).max() or 1.0
    triangle = np.zeros((len(columns), len(columns)))
    for part in _chunks(problem):
        part = np.asfortranarray(part[:, columns] / typical)
        part /= np.abs(part).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        if len(part):
            triangle = lapack.dtpqrt(0, min(len(columns), 32), triangle, part, overwrite_b=True)[0]
    return triangle


def _first_dependency(problem: Problem, columns: list[int]) -> list[int]:
    """The first column that is a combination of earlier ones, after those earlier ones; or nothing."""
    triangle = _triangle(problem, columns)
    lengths = np.linalg.norm(triangle, axis=0)
    centred = int(problem.intercept and columns[0] == 0)
    for last in np.flatnonzero(np.abs(triangle.diagonal()) <= math.sqrt(_SCREEN) * lengths):
        if lengths[last] == 0:
            return [columns[last]]
        earlier = triangle[:last, :last]
        combination = np.abs(lapack.dtrtrs(earlier, triangle[:last, last])[0])
        tolerance = _BESIDE_SPREAD * np.linalg.norm(triangle[centred:, last])
        tolerance += _BESIDE_TERMS * (lengths[last] + combination @ lengths[:last])
        if abs(triangle[last, last]) <= tolerance:
            # What would be left over without each earlier column tells which of them take part.
            loss = combination / np.linalg.norm(lapack.dtrtri(earlier)[0], axis=1)
            return [columns[place] for place in (*np.flatnonzero(loss > tolerance / 2), last)]
    return []


def _check_columns(problem: Problem, columns: list[int], names: Sequence[str]) -> None:
    involved = _first_dependency(problem, columns) if columns else []
    if not involved:
        return
    last = names[involved[-1]]
    if len(involved) == 1:
        fault = f"the column {last} is zero, or adds nothing to the others, in every row that counts"
    elif problem.intercept and involved[:-1] == [0]:
        fault = f"the column {last} is constant, so it is collinear with {names[0]}"
    else:
        fault = f"the columns {checks.listing(names[place] for place in involved)} are collinear"
    raise ValueError(f"{fault}; leave out {last}, {_ASK}")


def _can_collapse(scale: Floats | priors.Prior) -> bool:
    """Whether data that lie exactly on a line or plane would pull the scatter to a singular one."""
    if isinstance(scale, priors.ScalarPrior):
        return scale.support[0] <= 0 and scale.kernel[0] not in ("inverse_gamma", "log_normal")
    return isinstance(scale, priors.Prior) and not isinstance(scale, priors.InverseWishart)


def _check_responses(problem: Problem, rows: int, names: Sequence[str]) -> None:
    k, p = problem.n_responses, problem.n_columns
    # One response that the predictors fit exactly is allowed: its scale stops at the data's resolution.
    # So is whatever follows from having few rows, since the priors were found enough for that.
    columns = list(range(p if k > 1 and rows >= p + k else problem.intercept))
    if rows < len(columns) + k:
        return
    while involved := _first_dependency(problem, [*columns, *range(p, p + k)]):
        if involved[-1] < p:
            columns.remove(involved[-1])
            continue
        responses = [names[place - p] for place in involved if place >= p]
        remedy = "scale=priors.InverseWishart(...)" if k > 1 else "scale=priors.LogNormal(...)"
        if len(responses) > 1:
            fault = f"the responses {checks.listing(responses)} are collinear; leave one out"
        elif any(problem.intercept <= place < p for place in involved):
            fault = f"the predictors fit the response {responses[0]} exactly; leave it out"
        else:
            fault = f"the response {responses[0]} is constant, so there is no scale to learn; check the data"
        raise ValueError(f"{fault}, fix scale=, or give it a prior that stays away from zero, {remedy}")
