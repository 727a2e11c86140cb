"""The three ways to ask for a batch."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from robust_ext import checks, frames, parameters, runtime, sampling
from robust_ext.batch import groups, schedule, sources
from robust_ext.batch.checkpoint import Checkpoint
from robust_ext.batch.result import Batch
from robust_ext.batch.work import MOST_FITS, Settings
from robust_ext.exceptions import BatchWarning
from robust_ext.families import Family
from robust_ext.formula import parse
from robust_ext.model import EllipticalModel
from robust_ext.specification import DEFAULT_FAMILY, checked_family

if TYPE_CHECKING:
    from concurrent.futures import Executor

    Maker = EllipticalModel | Callable[[], EllipticalModel]


class Options(TypedDict, total=False):
    """What every kind of batch takes; see `fit_many`."""

    ess: float
    chains: int
    draws: int | None
    method: str
    influence: bool
    verdict: bool
    checkpoint: str | os.PathLike[str] | None


def fit_many(
    models: Iterable[Maker] | Mapping[Any, Maker],
    seed: runtime.Seed = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    *,
    keep_draws: bool = True,
    **options: Unpack[Options],
) -> Batch:
    """Fit each of `models`: a list, dict or generator of models, or of functions that make one.

    A fit's draws depend only on `seed` and its position. One that fails is recorded in `Batch.errors`.

    threads: how many to fit on; with an executor, how many each fit may use there (1 by default).
    executor: any `concurrent.futures.Executor`, or a Dask `Client`. It is left open.
    keep_draws: False keeps summaries alone, and reads a generator only as the work goes on.
    ess, chains, draws, method: as in `EllipticalModel.fit`.
    influence, verdict: add each fit's local influence, and what `analyze` finds, to the table.
    checkpoint: a folder to write results to as they come, and to resume from.
    """
    table = frames.is_frame(models) and not isinstance(models, Mapping)
    if table or isinstance(models, (str, bytes, set, frozenset)) or not isinstance(models, Iterable):
        raise TypeError(
            f"models must be a list, dict or generator of models, not {type(models).__name__}; "
            "for data, see fit_responses and fit_groups"
        )
    if isinstance(models, Sized) and len(models) > MOST_FITS:
        raise ValueError(f"models holds {len(models):,} fits; the limit is {MOST_FITS:,}")
    labels, items = None, models
    if isinstance(models, Mapping):
        labels, items = list(models), models.values()
    elif frames.is_from("pandas", models, "Series"):
        labels = frames.shared_labels({"models": models})
    held = keep_draws or labels is not None or isinstance(models, (list, tuple))
    source = sources.Models(tuple(items)) if held else sources.Stream(items)
    return _fit(source, labels, "fit", seed, threads, executor, keep_draws, **options)


def fit_responses(
    Y: Any,
    X: Any = None,
    family: Family = DEFAULT_FAMILY,
    *,
    intercept: bool = True,
    prior: Any = None,
    scale: Any = None,
    weights: Any = None,
    relative_scale: Any = None,
    offset: Any = None,
    missing: str = "raise",
    seed: runtime.Seed = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    keep_draws: bool = False,
    **options: Unpack[Options],
) -> Batch:
    """Fit `EllipticalModel(column, X, ...)` for each column of `Y`, an (n, m) array or a data frame.

    `weights`, `relative_scale` and `offset` have one value for each row, or the shape of `Y`. A NaN in a
    response fails that fit, unless `missing="drop"`. The rest is as in `fit_many`.
    """
    extras = {"weights": weights, "relative_scale": relative_scale, "offset": offset}
    source = sources.read_responses(Y, X, intercept, extras, missing, _assumptions(family, prior, scale, 1))
    parameters.coefficient_prior(prior, source.shared.layout)
    return _fit(source, source.names, "response", seed, threads, executor, keep_draws, **options)


def fit_groups(
    formula: str,
    data: Any,
    by: str | list[str],
    family: Family = DEFAULT_FAMILY,
    *,
    prior: Any = None,
    scale: Any = None,
    weights: Any = None,
    relative_scale: Any = None,
    offset: Any = None,
    missing: str = "drop",
    context: Mapping[str, Any] | None = None,
    seed: runtime.Seed = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    keep_draws: bool = False,
    **options: Unpack[Options],
) -> Batch:
    """Fit `EllipticalModel.from_formula(formula, rows, ...)` to each group of `data`, in sorted order.

    `by` names the column or columns whose values make the groups; a missing value makes a group of its
    own. The rest is as in `fit_many`.
    """
    extras = {"weights": weights, "relative_scale": relative_scale, "offset": offset}
    assumptions = _assumptions(family, prior, scale, len(parse(formula, frames.Frame(data).names).responses))
    source, labels = groups.read_groups(formula, data, by, extras, missing, context, assumptions)
    return _fit(source, labels, "group", seed, threads, executor, keep_draws, **options)


def _assumptions(family: Any, prior: Any, scale: Any, k: int) -> tuple[Any, Any, Any]:
    """What all the fits share, checked once, and safe from the caller's later changes."""
    parameters.scale_or_prior(scale, k)
    return checked_family(family, k), copy.deepcopy(prior), copy.deepcopy(scale)


def _fit(
    source: sources.Source,
    labels: Any,
    label_name: str,
    seed: runtime.Seed,
    threads: int | None,
    executor: Any,
    keep_draws: bool,
    *,
    ess: float = 2000,
    chains: int = 4,
    draws: int | None = None,
    method: str = "auto",
    influence: bool = False,
    verdict: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    **unknown: Any,
) -> Batch:
    for name in unknown:
        raise TypeError(
            f"{name} is not an option of a batch; {checks.suggestion(name, Options.__annotations__)}"
        )
    sampling.check_options(1, ess, chains, draws, method)
    executor = schedule.as_executor(executor)
    count = runtime.thread_count(1 if threads is None and executor is not None else threads)
    options = {"ess": float(ess), "chains": int(chains), "draws": draws and int(draws), "method": method}
    entropy = int(runtime.seed_sequence(seed).generate_state(1, np.uint64)[0])
    settings = Settings(entropy, options, bool(influence), bool(verdict))
    folder = None if checkpoint is None else Checkpoint(checkpoint, settings, adopt_seed=seed is None)
    settings = settings if folder is None else folder.settings

    run = schedule.Run(source, settings, bool(keep_draws), folder)
    blocks = run.on_threads(count) if executor is None else run.on_executor(executor, count)
    batch = Batch(source, labels, label_name, settings, blocks)
    if any(block.errors or block.troubles for block in blocks):
        warnings.warn(f"{batch}\nSee .errors and .unconverged.", BatchWarning, stacklevel=3)
    return batch
