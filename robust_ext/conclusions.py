"""The quantities that conclusions are drawn from, and how two fits differ on them.

The intercept is replaced by the fitted value at the centre of the data, and is never tested against zero,
so that nothing here changes when the data are shifted or rescaled.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robust_ext.problem import Problem
from robust_ext.sampling import Sample
from robust_ext.subsets import column_means

LARGE_SHIFT = 2.0  # in posterior sds: each estimate then lies outside the other's interval
CLEAR_CHANGE = 0.5  # in z; less is an interval whose end happens to lie near zero


@dataclass(frozen=True)
class Estimates:
    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def side(self) -> np.ndarray:
        """1 or -1 where the 95% interval excludes zero, else 0."""
        return (self.lower > 0).astype(int) - (self.upper < 0)


class Conclusions:
    """The coefficients and any correlations; the scale if there is nothing else."""

    def __init__(self, problem: Problem) -> None:
        self.p, self.k = problem.n_columns, problem.n_responses
        self.centre = column_means(problem) if problem.intercept else None
        coefficients, scales, _ = problem.blocks
        places = [*range(coefficients.stop), *range(scales.start + self.k, scales.stop)]
        self.places = np.array(places or [0])
        self.signed = np.full(len(self.places), bool(places))
        if problem.intercept:
            self.signed[: coefficients.stop : self.p] = False

    def __call__(self, draws: np.ndarray) -> np.ndarray:
        values = draws[:, self.places]
        for first in range(0, self.p * self.k, self.p) if self.centre is not None else ():
            values[:, first] = draws[:, first : first + self.p] @ self.centre
        return values

    def names(self, parameters: Sequence[str]) -> list[str]:
        centred = self.centre is not None and self.p > 1
        return [
            f"{parameters[place]} (centred)" if centred and not signed else parameters[place]
            for place, signed in zip(self.places, self.signed, strict=True)
        ]

    def estimate(self, fit: Sample) -> Estimates:
        values = self(fit.draws.reshape(-1, fit.draws.shape[-1]))
        return Estimates(
            values.mean(axis=0), values.std(axis=0), *np.quantile(values, [0.025, 0.975], axis=0)
        )

    def changes(self, before: Estimates, after: Estimates) -> np.ndarray:
        """For each quantity: "sign", "gains" or "loses" (an interval that excludes zero), "size", or ""."""
        clear = self.signed & (np.abs(before.mean / before.sd - after.mean / after.sd) > CLEAR_CHANGE)
        clear &= before.side != after.side
        return np.select(
            [
                clear & (before.mean * after.mean < 0),
                clear & (after.side != 0),
                clear,
                np.abs(shifts(before, after)) > LARGE_SHIFT,
            ],
            ["sign", "gains", "loses", "size"],
            "",
        )


def shifts(before: Estimates, after: Estimates) -> np.ndarray:
    """How far the means are from those `after`, in its sds."""
    return (before.mean - after.mean) / after.sd
