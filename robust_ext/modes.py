"""A posterior's modes, each with the rows that it treats as outliers."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks
from robust_ext.problem import Problem
from robust_ext.prose import name_rows
from robust_ext.sampling import Sample
from robust_ext.specification import Specification

if TYPE_CHECKING:
    import pandas as pd

LEAST_MASS = 0.005
_REJECTION_LEVEL = 0.001


@dataclass(frozen=True, eq=False)
class Mode:
    """One peak of the posterior."""

    mass: float
    """Its share of the posterior."""
    estimates: pd.Series
    """The parameters at the peak."""
    rejected: pd.Index
    """The labels of the rows that lie far from this fit."""

    def __repr__(self) -> str:
        estimates = checks.listing((f"{name} {value:.4g}" for name, value in self.estimates.items()), 6)
        return f"<Mode of mass {self.mass:.3f}: {estimates}; {rejection(self.rejected)}>"


def rejection(labels: Sized) -> str:
    """What a mode does with these rows, in words."""
    return f"rejects {name_rows(labels) if len(labels) else 'no rows'}"


def notable(sample: Sample) -> list[int]:
    """The positions of the modes that hold enough of the posterior to be mentioned, heaviest first."""
    order = np.argsort(-sample.mode_mass, kind="stable")
    return [int(mode) for mode in order if mode == order[0] or sample.mode_mass[mode] >= LEAST_MASS]


def rejected_rows(problem: Problem, mode: NDArray[np.float64]) -> NDArray[np.intp]:
    """The positions of the rows further from a mode than 1 in 1,000 normal errors would be."""
    from scipy.special import chdtri

    distances = np.abs(problem.distances(mode[None])[0])
    weights = np.ones(len(distances)) if problem.weights is None else problem.weights
    order = np.argsort(distances)
    median = distances[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]
    typical, far = np.sqrt(chdtri(problem.n_responses, [0.5, _REJECTION_LEVEL]))
    # A heavy-tailed family's scale is less than the spread of the rows that it keeps: by 1.6 for Cauchy
    # errors. The median makes that good, within bounds, since a mode may reject half of the rows.
    return np.flatnonzero((distances > far * np.clip(median / typical, 1, 2)) & (weights > 0))


def describe(model: Specification, sample: Sample) -> tuple[Mode, ...]:
    """The notable modes, heaviest first."""
    import pandas as pd

    return tuple(
        Mode(
            float(sample.mode_mass[mode]),
            pd.Series(sample.modes[mode], index=model.names),
            model.index[rejected_rows(model.problem, sample.modes[mode])],
        )
        for mode in notable(sample)
    )
