"""A fitted model: its draws by name, and everything that is read from them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext import (
    arviz_export,
    checks,
    hypothesis,
    modes,
    moments,
    new_rows,
    prediction,
    runtime,
    storage,
)
from robust_ext import summary as summaries
from robust_ext.diagnostics import STATISTICS
from robust_ext.loo import Loo, leave_one_out
from robust_ext.sampling import Sample
from robust_ext.specification import Specification, as_index

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

_MOST_PREDICTIVE_DRAWS = 500_000_000


def _is_observation(kind: str) -> bool:
    if kind not in ("mean", "observation"):
        raise ValueError(f'kind must be "mean" or "observation", not {kind!r}')
    return kind == "observation"


class Posterior:
    """The result of `EllipticalModel.fit`. Print it for a summary; `post["x1"]` gives one parameter's draws.

    `model.fit(seed=post.seed, **post.options)` repeats it.
    """

    def __init__(
        self, model: Specification, sample: Sample, seed: Any = None, options: Mapping[str, Any] | None = None
    ) -> None:
        self.model = model
        self.sample = sample
        self.seed = seed
        self.options = dict(options or {})

    def __reduce__(self) -> tuple[type[Posterior], tuple[Any, ...]]:
        return type(self), (self.model, self.sample, self.seed, self.options)

    @property
    def names(self) -> list[str]:
        """The coefficients, then any learned scales and correlations, then any learned shapes."""
        return list(self.model.names)

    @property
    def draws(self) -> Floats:
        """The draws, as (chain, draw, parameter)."""
        return self.sample.draws

    def __getitem__(self, name: str) -> Floats:
        if name not in self:
            raise UnknownName(f"there is no parameter called {name!r}; {checks.suggestion(name, self)}")
        return self.draws[..., self.model.names.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.model.names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.model.names

    @property
    def _flat(self) -> Floats:
        return self.draws.reshape(-1, self.draws.shape[-1])

    @property
    def coefficients(self) -> Floats:
        """The coefficients' draws, as (draw, response, column), with the chains end to end."""
        k, p = len(self.model.response_names), len(self.model.column_names)
        return self._flat[:, : k * p].reshape(len(self._flat), k, p)

    @property
    def converged(self) -> bool:
        """Whether the sampler reached the quality asked for. If not, `notes` says why."""
        return not self.sample.trouble

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood. Unless `model.proper`, it is defined only up to a constant."""
        return float(self.sample.log_evidence)

    @property
    def log_evidence_error(self) -> float:
        """The Monte Carlo standard error of `log_evidence`."""
        return float(self.sample.log_evidence_error)

    @cached_property
    def modes(self) -> tuple[modes.Mode, ...]:
        """The modes that hold at least 0.5% of the posterior, heaviest first."""
        return modes.describe(self.model, self.sample)

    @cached_property
    def _moment_orders(self) -> Floats:
        return moments.moment_orders(self.model.problem, self.sample)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A table by name: estimates, a central interval, and the checks of convergence.

        A mean or sd that does not exist, because the posterior's tails are too heavy, is NaN.
        """
        import pandas as pd

        statistics = summaries.existing_statistics(self.sample, self._moment_orders)
        if level != 0.95:
            statistics[:, [STATISTICS.index("lower"), STATISTICS.index("upper")]] = self._ends(level, False)
        return pd.DataFrame(statistics, index=self.model.names, columns=list(STATISTICS), copy=False)

    def loo(self, threads: int | None = None) -> Loo:
        """Leave-one-out cross-validation. Rows for which reweighting is unreliable are refitted."""
        return leave_one_out(self.model, self.sample, seed=self.seed, threads=threads)

    def _ends(self, level: float, shortest: bool) -> Floats:
        level = checks.probability("level", level)
        ordered = np.sort(self._flat.T, axis=1)
        if not shortest:
            return prediction.quantiles_of_sorted(ordered, [(1 - level) / 2, (1 + level) / 2])
        span = math.ceil(level * ordered.shape[1]) - 1
        start = (ordered[:, span:] - ordered[:, : ordered.shape[1] - span]).argmin(axis=1)
        return np.take_along_axis(ordered, start[:, None] + [0, span], axis=1)

    def interval(self, level: float = 0.95, *, shortest: bool = False) -> pd.DataFrame:
        """Credible intervals by name: central ones, or the `shortest` that hold `level` of the posterior."""
        import pandas as pd

        return pd.DataFrame(self._ends(level, shortest), index=self.model.names, columns=["lower", "upper"])

    def probability(self, statement: str | Callable[[Mapping[str, Floats]], ArrayLike]) -> float:
        """The posterior probability of a hypothesis, such as "x1 > 0" or "0 < x1 / x2 < 1 and df > 4".

        It may also be a function that takes the draws by name and gives True or False for each.
        """
        return float(hypothesis.holds(statement, dict(zip(self, self._flat.T, strict=True))).mean())

    def notes(self) -> list[str]:
        """What to know before quoting the estimates: trouble, several modes, ties, dropped rows and so on."""
        return summaries.notes(self.model, self.sample, self._moment_orders)

    def _summary(self) -> summaries.Summary:
        return summaries.Summary.of(self.model, self.sample, self._moment_orders, self.seed)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _scales_and_correlation(self) -> tuple[Floats, Floats]:
        scatter = self.model.problem.split(prediction.thinned(self.draws, 8000))[1]
        scales = np.sqrt(np.diagonal(scatter, axis1=1, axis2=2))
        return np.median(scales, axis=0), (scatter / scales[:, :, None] / scales[:, None, :]).mean(axis=0)

    def _by_responses(self, matrix: Floats) -> pd.DataFrame:
        import pandas as pd

        names = list(self.model.response_names)
        return pd.DataFrame(matrix, index=names, columns=names)

    def correlation(self) -> pd.DataFrame:
        """The posterior mean of the errors' correlation matrix."""
        return self._by_responses(self._scales_and_correlation()[1])

    def scatter(self) -> pd.DataFrame:
        """The scatter matrix, from the median scales and the mean correlations, which always exist.

        The errors' covariance is this times `family.variance(k)`.
        """
        scales, correlation = self._scales_and_correlation()
        return self._by_responses(correlation * scales * scales[:, None])

    def distances(self) -> pd.Series:
        """Each row's residual over its scale or, with several responses, its Mahalanobis distance.

        These are posterior means, in units of the scale or scatter and not of the sd.
        """
        import pandas as pd

        values = prediction.mean_distances(self.model.problem, self.draws)
        return pd.Series(values, index=self.model.index, name="distance")

    @cached_property
    def _predictor(self) -> prediction.Predictor:
        return prediction.Predictor(self.model.problem, self.draws)

    def _rows(self, new: Any, given: dict[str, Any]) -> new_rows.NewRows:
        """The rows to predict. `given` has a key for each thing needed, if the model has it, beside X."""
        model, problem = self.model, self.model.problem
        needed = {
            name: value
            for name, value in given.items()
            if value is not None or name == "y" or getattr(problem, name) is not None
        }
        if new is not None or given.get("y") is not None:
            return new_rows.read(model.layout, new, needed)
        if any(value is not None for value in given.values()):
            raise ValueError("offset and relative_scale describe new rows, so new must be given too")
        y, everyone = model.y.reshape(len(model.X), -1), np.ones(len(model.X), dtype=bool)
        return new_rows.NewRows(model.labels, everyone, model.X, y, problem.offset, problem.relative_scale)

    def _rows_to_predict(
        self, new: Any, observation: bool, offset: Any, relative_scale: Any
    ) -> new_rows.NewRows:
        return self._rows(
            new, {"offset": offset} | ({"relative_scale": relative_scale} if observation else {})
        )

    def predict(
        self,
        new: Any = None,
        kind: str = "mean",
        level: float = 0.95,
        *,
        offset: ArrayLike | str | None = None,
        relative_scale: ArrayLike | str | None = None,
    ) -> pd.DataFrame:
        """`mean`, `lower` and `upper` for each row of `new`, by default the model's own rows.

        The interval is for the mean response, or with `kind="observation"` for a new observation. A row that
        lacks a value gets NaN. With several responses, `result["mean"]` has a column for each.
        """
        import pandas as pd

        observation, level = _is_observation(kind), checks.probability("level", level)
        rows = self._rows_to_predict(new, observation, offset, relative_scale)
        has_mean = bool((self._moment_orders[: len(self.model.coefficient_names)] > 1).all())
        values = self._predictor.intervals(rows, level, observation, has_mean)
        columns: Any = ["mean", "lower", "upper"]
        if len(self.model.response_names) > 1:
            columns = pd.MultiIndex.from_product([columns, self.model.response_names])
        index = as_index(rows.labels, len(rows.complete))
        return pd.DataFrame(rows.spread(np.hstack(list(values))), index=index, columns=columns, copy=False)

    def predictive_draws(
        self,
        new: Any = None,
        size: int = 1000,
        seed: runtime.Seed = None,
        *,
        kind: str = "observation",
        offset: ArrayLike | str | None = None,
        relative_scale: ArrayLike | str | None = None,
    ) -> Floats:
        """Simulated responses for the rows of `new`, as (size, row) or (size, row, response).

        All rows of one simulation share a posterior draw. `kind="mean"` leaves out the errors.
        """
        observation, size = _is_observation(kind), checks.count("size", size)
        rows = self._rows_to_predict(new, observation, offset, relative_scale)
        k = len(self.model.response_names)
        if size * max(len(rows.complete), 1) * k > _MOST_PREDICTIVE_DRAWS:
            raise ValueError(
                f"size={size:,} draws of {len(rows.complete):,} rows is past the limit of "
                f"{_MOST_PREDICTIVE_DRAWS:,} numbers; ask for fewer, or use predict for intervals"
            )
        rng = np.random.default_rng(runtime.seed_sequence(seed))
        values = rows.spread(self._predictor.simulate(rows, size, observation, rng).swapaxes(0, 1)).swapaxes(
            0, 1
        )
        return values[..., 0] if k == 1 else values

    def surprise(
        self,
        new: Any = None,
        y: ArrayLike | None = None,
        *,
        offset: ArrayLike | str | None = None,
        relative_scale: ArrayLike | str | None = None,
    ) -> pd.DataFrame:
        """How unusual each new row is, given its responses in `new` or in `y`.

        `distance` is as in `distances`, `log_density` is that of the posterior predictive distribution, and
        `tail_probability` is the chance that a new observation lies at least as far from the fit.
        """
        import pandas as pd

        rows = self._rows(new, {"y": y, "offset": offset, "relative_scale": relative_scale})
        return pd.DataFrame(
            rows.spread(self._predictor.surprise(rows)),
            index=as_index(rows.labels, len(rows.complete)),
            columns=["distance", "log_density", "tail_probability"],
        )

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """The draws, log likelihood, log prior and data as ArviZ's InferenceData (0.x) or DataTree (1.x)."""
        return arviz_export.to_arviz(self.model, self.sample, log_likelihood)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, with its data, to one .npz file that `robust_ext.load` opens."""
        storage.write(path, storage.Saved(self.model, self.sample, self.seed, self.options))


class UnknownName(KeyError, ValueError):
    """A parameter's name that the fit does not have."""

    def __str__(self) -> str:
        return str(self.args[0])
