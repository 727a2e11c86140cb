"""Changes to one row at a time, each as importance weights and as the problem to refit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from robust_ext._core.generator import Generator
from robust_ext.problem import Contamination, Problem
from robust_ext.subsets import frequencies, one_copy


class RowChanges(ABC):
    """Change j multiplies the posterior by (g / f) ** powers[j] at row j of `source`; g is 1 by default."""

    label: str  # for the progress bar
    kind: int  # keeps the refits' random numbers apart from those of other kinds
    source: Problem
    powers: np.ndarray
    contaminant: Generator | None = None

    @abstractmethod
    def problem(self, row: int) -> Problem:
        """The problem after the change."""

    def stream(self, row: int) -> tuple[int, int]:
        """The key of the refit's random numbers."""
        return self.kind, int(row)

    def log_constants(self, rows: np.ndarray) -> np.ndarray:
        """The part of the log weights that relative scales contribute."""
        scales = self.source.relative_scale
        if scales is None or self.contaminant is not None:
            return np.zeros(len(rows))
        return self.powers[rows] * self.source.n_responses * np.log(scales[rows])

    def identical(self, rows: np.ndarray) -> list[np.ndarray]:
        """`rows` in groups that make the same change, and so share a refit; in order of first appearance."""
        source = self.source
        parts = [source.table, self.powers, source.relative_scale, source.offset]
        groups: dict[bytes, list[int]] = {}
        for row, key in zip(rows, np.column_stack([a[rows] for a in parts if a is not None]), strict=True):
            groups.setdefault(key.tobytes(), []).append(row)
        return [np.array(group) for group in groups.values()]


class Deletions(RowChanges):
    """Take `amounts` from the rows' weights."""

    label, kind = "Deleting rows", 1

    def __init__(self, problem: Problem, amounts: np.ndarray) -> None:
        self.source, self.powers = problem, amounts

    def problem(self, row: int) -> Problem:
        weights = frequencies(self.source).copy()
        weights[row] -= self.powers[row]
        return self.source.refit(weights=weights)


class Swaps(RowChanges):
    """Let one copy of a row follow the contaminant."""

    label, kind = "Local influence", 2

    def __init__(self, problem: Problem, contamination: Contamination) -> None:
        self.source, self.powers, self.contamination = problem, one_copy(problem), contamination
        self.contaminant = contamination.generator(problem.n_responses)

    def problem(self, row: int) -> Problem:
        return self.source.refit(contamination=replace(self.contamination, rows=(int(row),)))


def typical_relative_scale(problem: Problem) -> float:
    scales = problem.relative_scale
    return 1.0 if scales is None else float(np.median(scales[frequencies(problem) > 0]))


class Additions(RowChanges):
    """Add one of the rows of `table`, with no offset and a typical relative scale."""

    label, kind = "Sensitivity curve", 3

    def __init__(self, problem: Problem, table: np.ndarray) -> None:
        self.base, self.powers = problem, np.full(len(table), -1.0)
        self.relative_scale = typical_relative_scale(problem)
        scales = None if problem.relative_scale is None else np.full(len(table), self.relative_scale)
        self.source = problem.refit(table=table, weights=None, relative_scale=scales, offset=None)

    def stream(self, row: int) -> tuple[int, int]:
        """The same for every point, so that the errors along a curve vary smoothly."""
        return self.kind, 0

    def alone(self, row: int) -> Problem:
        """The problem of one new row and no others."""
        scales = self.source.relative_scale
        return self.source.refit(
            table=self.source.table[[row]], relative_scale=None if scales is None else scales[[row]]
        )

    def problem(self, row: int) -> Problem:
        def longer(values: np.ndarray | None, last: float) -> np.ndarray | None:
            return None if values is None else np.concatenate([values, np.full_like(values[:1], last)])

        return self.base.refit(
            table=np.concatenate([self.base.table, self.source.table[[row]]]),
            weights=longer(self.base.weights, 1.0),
            relative_scale=longer(self.base.relative_scale, self.relative_scale),
            offset=longer(self.base.offset, 0.0),
        )
