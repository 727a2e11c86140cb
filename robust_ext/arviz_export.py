"""A fit in ArviZ's form: InferenceData on ArviZ 0.x, a DataTree on 1.x."""

from __future__ import annotations

from typing import Any

import numpy as np

from robust_ext import extras, limits, parameters
from robust_ext.sampling import Sample
from robust_ext.specification import Specification

_MOST_LOG_LIKELIHOODS = 500_000_000
_DIMENSIONS = ("chain", "draw", "row", "response")


def _variable_names(names: list[str] | tuple[str, ...]) -> tuple[str, ...]:
    """A DataTree reads "/" as a path, and no variable may be named as a dimension is."""
    return parameters.distinct((name.replace("/", "÷") for name in names), _DIMENSIONS, "column")


def _log_likelihood(model: Specification, sample: Sample, rows: np.ndarray) -> np.ndarray:
    problem, (chains, length, d) = model.problem, sample.draws.shape
    if chains * length * len(rows) > _MOST_LOG_LIKELIHOODS:
        raise ValueError(
            f"the log likelihood of {len(rows):,} rows at {chains * length:,} draws is past the limit of "
            f"{_MOST_LOG_LIKELIHOODS:,} numbers; pass log_likelihood=False, and use Posterior.loo()"
        )
    draws = sample.draws.reshape(-1, d)
    result = np.empty((len(draws), len(rows)))
    for chunk in limits.row_chunks(len(rows), len(draws), least=256):
        result[:, chunk] = problem.log_likelihood(draws, rows[chunk])
    if problem.weights is not None:
        result *= problem.weights[rows]
    return result.reshape(chains, length, -1)


def to_arviz(model: Specification, sample: Sample, log_likelihood: bool) -> Any:
    """The groups posterior, log_likelihood, log_prior and observed_data."""
    extras.require("arviz", "to_arviz")
    import arviz
    import xarray

    chains, length, d = sample.draws.shape
    rows = np.arange(len(model.y)) if model.weights is None else np.flatnonzero(model.weights)
    labels = model.index[rows]
    labels = labels.map(str) if labels.nlevels > 1 else labels
    coordinates = {
        "chain": np.arange(chains),
        "draw": np.arange(length),
        "row": labels.to_numpy() if labels.is_unique else rows,
        "response": list(model.response_names),
    }

    def group(variables: dict[str, np.ndarray], *dimensions: str) -> Any:
        return xarray.Dataset(
            {name: (dimensions, values) for name, values in variables.items()},
            coords={name: coordinates[name] for name in dimensions},
            attrs={"inference_library": "robust-ext"},
        )

    [response] = _variable_names(model.response_names if model.y.ndim == 1 else ["y"])
    by_name = dict(zip(_variable_names(model.names), np.moveaxis(sample.draws, -1, 0).copy(), strict=True))
    log_prior = model.problem.log_prior(sample.draws.reshape(-1, d)).reshape(chains, length)
    groups = {
        "posterior": group(by_name, "chain", "draw"),
        "log_prior": group({"joint": log_prior}, "chain", "draw"),
        "observed_data": group({response: model.y[rows]}, *("row", "response")[: model.y.ndim]),
    }
    if log_likelihood:
        groups["log_likelihood"] = group(
            {response: _log_likelihood(model, sample, rows)}, "chain", "draw", "row"
        )
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xarray.DataTree.from_dict(groups)
