"""Fits one chunk of a batch, on whichever thread or machine it was sent to."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from robust_ext import influence, modes, moments, runtime, sampling, summary, verdict
from robust_ext._core.workers import Workers
from robust_ext.batch.sources import Chunk
from robust_ext.diagnostics import STATISTICS
from robust_ext.model import EllipticalModel
from robust_ext.observations import Floats
from robust_ext.sampling import Sample

T = TypeVar("T")

MOST_FITS = 1 << 32
# Fits take each step together. A fit pushes the interpreter out of the cache, so running the Python of
# several in a row halves the time for which they hold the GIL.
_ROUND = 8

FACTS = ("rows", "dropped", "modes")
INFLUENCE = ("influence", "relative_influence", "standardized_influence")
INFLUENCE_FACTS = ("most_influential_row",)
VERDICT_FACTS = ("robust_needed", "status", "outliers", "outlier_rows", "p_value", "shift")


@dataclass(frozen=True)
class Settings:
    """All that a fit's result depends on, besides its model and its position."""

    entropy: int
    options: dict[str, Any]
    """Those of `EllipticalModel.fit`."""
    influence: bool
    verdict: bool

    def seed(self, position: int) -> int:
        """The seed of one fit. SeedSequence makes the streams of neighbouring integers independent."""
        return self.entropy * MOST_FITS + position

    @property
    def parameter_columns(self) -> tuple[str, ...]:
        return STATISTICS + INFLUENCE * self.influence

    @property
    def fit_columns(self) -> tuple[str, ...]:
        return FACTS + INFLUENCE_FACTS * self.influence + VERDICT_FACTS * self.verdict


@dataclass
class Block:
    """The results of consecutive fits, by column. The dicts are by position in the batch."""

    first: int
    names: list[tuple[str, ...]]
    """For each fit, its parameters; none if it failed."""
    table: Floats
    """A row for each of those parameters, with `Settings.parameter_columns`."""
    facts: dict[str, list[Any]]
    """For each of `Settings.fit_columns`, a value for each fit that did not fail."""
    errors: dict[int, str] = field(default_factory=dict)
    troubles: dict[int, str] = field(default_factory=dict)
    samples: dict[int, Sample] = field(default_factory=dict)
    seconds: float = 0.0

    @classmethod
    def empty(cls, first: int, settings: Settings) -> Block:
        table = np.empty((0, len(settings.parameter_columns)))
        return cls(first, [], table, {name: [] for name in settings.fit_columns})


def reason(error: BaseException) -> str:
    """An error as a batch records it."""
    return str(error) if type(error) in (ValueError, TypeError) else f"{type(error).__name__}: {error}"


def fit_chunk(
    chunk: Chunk,
    first: int,
    settings: Settings,
    keep_draws: bool,
    threads: int = 1,
    stop: threading.Event | None = None,
) -> Block:
    """Fit each model of `chunk`, which starts at position `first`. Setting `stop` abandons the work."""
    begun, block, stop = time.perf_counter(), Block.empty(first, settings), stop or threading.Event()
    tables = [block.table]
    distinct_names: dict[tuple[str, ...], tuple[str, ...]] = {}

    def each(step: Callable[[int], T], positions: Iterable[int]) -> dict[int, T]:
        results = {}
        for position in positions:
            if stop.is_set():
                raise CancelledError
            try:
                results[position] = step(position)
            except Exception as error:
                block.errors[position] = reason(error)
        return results

    def fit_round(positions: range, workers: Workers) -> None:
        options: dict[str, Any] = settings.options | {"workers": workers}
        models = each(lambda i: chunk.model(i - first), positions)
        samples = each(lambda i: sampling.sample(models[i].problem, seed=settings.seed(i), **options), models)
        results = each(lambda i: _describe(models[i], samples[i], settings, i, threads), samples)
        for position in positions:
            names = tuple(models[position].names) if position in results else ()
            block.names.append(distinct_names.setdefault(names, names))
        for position, (table, facts) in results.items():
            tables.append(table)
            for column, value in zip(block.facts.values(), facts, strict=True):
                column.append(value)
            if samples[position].trouble:
                block.troubles[position] = samples[position].trouble
            if keep_draws:
                block.samples[position] = samples[position]

    with runtime.background(stop), runtime.workers(threads) as workers:
        for start in range(0, len(chunk), _ROUND):
            fit_round(range(first, first + len(chunk))[start : start + _ROUND], workers)
    block.errors = dict(sorted(block.errors.items()))
    block.table, block.seconds = np.concatenate(tables), time.perf_counter() - begun
    return block


def _describe(
    model: EllipticalModel, sample: Sample, settings: Settings, position: int, threads: int
) -> tuple[Floats, list[Any]]:
    """One fit's rows of the table, and its facts."""
    problem, seed = model.problem, settings.seed(position)
    table = summary.existing_statistics(sample, moments.moment_orders(problem, sample))
    facts: list[Any] = [len(problem.table), len(model.dropped_labels), len(modes.notable(sample))]

    def label(row: int) -> str:
        return str(row if model.labels is None else model.labels[row])

    if settings.influence:
        local = influence.summarize(problem, sample, seed=seed, threads=threads)
        table = np.column_stack([table, local.value, local.relative, local.standardized])
        facts.append(label(local.row))
    if settings.verdict:
        found = verdict.assess(problem, seed=seed, threads=threads)
        facts += [bool(found.robust_needed), found.status, len(found.outliers)]
        facts += [", ".join(map(label, found.outliers)), float(found.p_value), float(found.shift)]
    return table, facts
