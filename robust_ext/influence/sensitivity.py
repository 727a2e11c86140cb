"""Sensitivity curves: what one more row would do, wherever it fell (Tukey 1970)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks, runtime
from robust_ext.changes import Additions, typical_relative_scale
from robust_ext.influence.control import Controlled
from robust_ext.influence.functions import Subject
from robust_ext.problem import Problem
from robust_ext.reweighting import Reweighter
from robust_ext.sampling import Sample
from robust_ext.specification import Specification
from robust_ext.subsets import column_means, frequencies

if TYPE_CHECKING:
    import pandas as pd

GRID = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(6)) * 2  # in scales or sds; closest near the centre
MOST_POINTS = 10_000


def is_bounded(problem: Problem, leverage: bool) -> bool:
    """Whether one row's effect on the coefficients stays bounded as it recedes, given enough other rows."""
    tail = problem.family.tail_in(problem.n_responses)
    if leverage:  # the pull is psi times the predictor, so psi must fall as fast as a power tail's does
        return tail.moments < math.inf
    # With a tail lighter than any power a learned scale follows the row, and the coefficients follow that.
    return tail.bounded if isinstance(problem.scale, np.ndarray) else tail.moments < math.inf


def centre_of(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The means and sds of the design's columns."""
    x, weights, means = problem.table, frequencies(problem), column_means(problem)
    return means, np.sqrt([weights @ (x[:, j] - mean) ** 2 / weights.sum() for j, mean in enumerate(means)])


def fitted(problem: Problem, draws: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The responses expected at `x`, and their scales."""
    coefficients, scatter, _ = problem.split(draws.reshape(-1, problem.size))
    scales = np.sqrt(np.median(scatter.diagonal(axis1=1, axis2=2), axis=0))
    return np.median(coefficients @ x, axis=0), scales * typical_relative_scale(problem)


def sensitivity_curve(subject: Subject, z: Any, at: Any, along: str | None, y: Any) -> pd.DataFrame:
    import pandas as pd

    model, reweighter = subject.model, subject.reweighter
    problem, k = reweighter.problem, reweighter.problem.n_responses
    means, sds = centre_of(problem)
    at = None if at is None else _named_row(model, at)
    x = means if at is None else _design(model, at, 1)[0]
    response, spread = fitted(problem, reweighter.draws, x)
    if y is not None:
        response = checks.finite_array("y", y).reshape(-1)
        if len(response) != k:
            raise ValueError(f"y must hold one value for each of the {k} responses, not {len(response)}")
    row, p = np.concatenate([x, response]), problem.n_columns
    known = [*model.column_names[problem.intercept :], *model.response_names]
    by_data = along in model.predictors and at is not None
    if along is not None and along not in known and not by_data:
        hint = (
            "give the other predictors in at="
            if along in model.predictors
            else checks.suggestion(along, known)
        )
        raise ValueError(f"along={along!r} is neither a column of the design nor a response; {hint}")
    column = known.index(along) + problem.intercept if along in known else p
    if z is None:
        if along is not None and along not in known:
            raise ValueError(f"z must be given for a curve along {along!r}")
        z = row[column] + GRID * np.concatenate([sds, spread])[column]
    points = _points(z, k if along is None else 1)
    table = np.tile(row, (len(points), 1))
    if points.ndim == 2:
        table[:, p:] = points
        index = pd.MultiIndex.from_arrays(list(points.T), names=model.response_names)
    else:
        if by_data:
            table[:, :p] = _design(model, at, len(points), **{str(along): points})
        else:
            table[:, column] = points
        index = pd.Index(points, name="z")
    curve, errors, refitted = added_rows(subject, table)
    result = subject.table(curve, index)
    result.attrs = {
        "bounded": is_bounded(problem, leverage=by_data or column < p),
        "errors": errors.tolist(),
        "refitted": refitted.tolist(),
    }
    return result


def added_rows(subject: Subject, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(m + 1) times the shift from adding each row of [X | Y]; its errors; which rows were refitted."""
    reweighter, quantities = subject.reweighter, subject.quantities
    changes = Additions(reweighter.problem, table)
    effects = reweighter.weigh(changes, quantities, probes=_through(reweighter, table))
    with runtime.single_threaded_blas():
        base = Controlled(reweighter.problem, reweighter.draws, quantities)
        base.improve_reweighted(effects, changes, np.flatnonzero(~effects.unreliable))

        def review(rows: np.ndarray, changed: Problem, fit: Sample) -> None:
            base.improve_refitted(effects, rows, Controlled(changed, fit.draws, quantities))

        reweighter.repair(effects, changes, quantities, np.flatnonzero(effects.unreliable), review=review)
    if np.isnan(effects.log_ratios).any():
        place = int(np.argmax(np.isnan(effects.log_ratios)))
        raise ValueError(f"z[{place}] is so far out that the model cannot be fitted with it")
    factor = (frequencies(reweighter.problem).sum() + 1) * quantities.sd
    return effects.shifts * factor, effects.errors * factor, effects.refitted


def _through(reweighter: Reweighter, table: np.ndarray) -> np.ndarray | None:
    """For each new row, the cheapest move of the coefficients that fits it: a mode may form there."""
    problem = reweighter.problem
    p, k = problem.n_columns, problem.n_responses
    if p == 0 or problem.family.generator(k).log_concave:
        return None
    draws = problem.split(reweighter.draws)[0]
    deviations = (draws - draws.mean(axis=0))[:, 0]
    coefficients, scatter, shapes = problem.split(np.tile(reweighter.fit.modes[0], (len(table), 1)))
    predictions = deviations @ table[:, :p].T
    variances = np.maximum(np.einsum("ij,ij->j", predictions, predictions), np.finfo(float).tiny)
    directions = predictions.T @ deviations / variances[:, None]
    residuals = table[:, p:] - table[:, :p] @ coefficients[0].T
    return problem.join(coefficients + residuals[:, :, None] * directions[:, None, :], scatter, shapes)


def _points(z: Any, width: int) -> np.ndarray:
    points = np.atleast_1d(checks.finite_array("z", z))
    if points.shape[1:] == (1,):
        points = points[:, 0]
    if points.shape[1:] not in ((), (width,)) or not 0 < len(points) <= MOST_POINTS:
        shape = "numbers" if width == 1 else f"numbers, or points of {width} responses"
        raise ValueError(f"z must be 1 to {MOST_POINTS:,} {shape}, not an array of shape {points.shape}")
    if np.abs(points).max() > 1e100:
        raise ValueError("z must not pass 1e100 in size")
    return points


def _named_row(model: Specification, at: Any) -> dict[str, Any]:
    """One value for each predictor, from a dict, a Series, a one-row frame, or values in order."""
    if not model.predictors:
        raise ValueError("at gives the new row's predictors, but the model has none")
    names = list(at.columns if hasattr(at, "columns") else at.keys() if hasattr(at, "keys") else ())
    by_name = {str(name): name for name in names}
    missing = [name for name in model.predictors if name not in by_name]
    if not missing:
        values = [np.ravel(np.asarray(at[by_name[name]], dtype=object)) for name in model.predictors]
    elif isinstance(at, Mapping) or (names and model.layout.named):
        raise ValueError(f"at has no value for {checks.listing(missing)}")
    else:
        values = list(np.asarray(at, dtype=object).reshape(-1, 1))
    if len(values) != len(model.predictors) or any(len(value) != 1 for value in values):
        raise ValueError(f"at must be one row, with a value for each of {checks.listing(model.predictors)}")
    return {name: value[0] for name, value in zip(model.predictors, values, strict=True)}


def _design(model: Specification, row: dict[str, Any], times: int, **varied: np.ndarray) -> np.ndarray:
    x = model.design({name: [value] * times for name, value in row.items()} | varied)
    if np.isnan(x).any():
        raise ValueError("at has a missing value")
    return x
