"""A model's checked, named input: all of a model but the means to fit it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from robust_ext import checks, frames, identifiability, new_rows, observations, parameters, priors
from robust_ext.families import Family, StudentT
from robust_ext.observations import Floats, Layout, Observations
from robust_ext.problem import Problem
from robust_ext.subsets import weights_without

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_FAMILY = StudentT()


def checked_family(family: Any, k: int) -> Family:
    """The argument `family`, if it is one that suits k responses."""
    if isinstance(family, type) and issubclass(family, Family):
        raise TypeError(f"family must be an instance, {family.__name__}(...), not the class")
    if not isinstance(family, Family):
        kind = "the prior " if isinstance(family, priors.Prior) else ""
        raise TypeError(
            f"family must be an error family such as robust_ext.StudentT(4), not {kind}{family!r}"
        )
    family.generator(k)  # refuses a family that has no density in k dimensions
    return family


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view


def as_index(labels: frames.Labels, size: int) -> pd.Index:
    """Row labels as a pandas Index."""
    import pandas as pd

    if labels is None:
        return pd.RangeIndex(size)
    return labels if isinstance(labels, pd.Index) else pd.Index(labels)


class Specification:
    """The model y = offset + X b + scale * relative_scale * error, with its data and priors."""

    layout: Layout
    problem: Problem
    labels: frames.Labels
    dropped_labels: frames.Labels

    def __init__(
        self,
        y: Any,
        X: Any = None,
        family: Family = DEFAULT_FAMILY,
        intercept: bool = True,
        prior: priors.Prior | Mapping[str, priors.ScalarPrior] | None = None,
        scale: ArrayLike | priors.Prior | None = None,
        weights: ArrayLike | None = None,
        relative_scale: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> None:
        """Check the data and copy them.

        y: shape (n,), or (n, k) for k responses. X: shape (n, p); None gives a location model.
        family: the distribution of the errors. intercept: whether to put a column of ones before X.
        prior: one prior for all coefficients, or {name: prior}; flat by default.
        scale: a number (or scatter matrix) fixes it, a prior learns it; 1/scale by default.
        weights: frequencies, so that weight 3 equals three copies of the row.
        relative_scale: a known multiplier of the scale for each row, such as an error bar.
        offset: a known part of the mean.
        """
        extras = {"weights": weights, "relative_scale": relative_scale, "offset": offset}
        self._assemble(observations.from_arrays(y, X, intercept, extras), family, prior, scale)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: Family = DEFAULT_FAMILY,
        *,
        prior: priors.Prior | Mapping[str, priors.ScalarPrior] | None = None,
        scale: ArrayLike | priors.Prior | None = None,
        weights: ArrayLike | str | None = None,
        relative_scale: ArrayLike | str | None = None,
        offset: ArrayLike | str | None = None,
        missing: str = "drop",
        context: Mapping[str, Any] | None = None,
    ) -> Self:
        """A model such as "y ~ x + C(group)" or "a + b ~ x", on a pandas or Polars frame or a dict.

        `weights`, `relative_scale` and `offset` may name columns. Rows that lack a value in a used column
        are dropped and counted, or refused if `missing="raise"`. `context` holds any functions and
        constants of your own that the formula uses.
        """
        extras = {"weights": weights, "relative_scale": relative_scale, "offset": offset}
        rows = observations.from_formula(formula, data, extras, missing, context)
        return cls.from_observations(rows, family, prior, scale)

    @classmethod
    def from_observations(cls, rows: Observations, family: Family, prior: Any, scale: Any) -> Self:
        """A model on rows that have already been read."""
        model = cls.__new__(cls)
        model._assemble(rows, family, prior, scale)
        return model

    def _assemble(self, rows: Observations, family: Family, prior: Any, scale: Any) -> None:
        self.layout, self.labels, self.dropped_labels = rows.layout, rows.labels, rows.dropped
        k = len(rows.layout.response_names)
        self.problem = Problem(
            table=rows.table,
            n_responses=k,
            intercept=rows.layout.intercept,
            family=checked_family(family, k),
            coefficient_prior=parameters.coefficient_prior(prior, rows.layout),
            scale=parameters.scale_or_prior(scale, k),
            weights=rows.weights,
            relative_scale=rows.relative_scale,
            offset=rows.offset,
        )
        self._check()

    def _check(self) -> None:
        identifiability.check(self.problem, self.column_names, self.response_names)

    def _changed(self, **changes: Any) -> Self:
        model = copy.copy(self)
        vars(model).pop("names", None)
        model.problem = self.problem.refit(**changes)
        model._check()
        return model

    def with_family(self, family: Family) -> Self:
        """This model with other errors. The data are shared, not copied."""
        return self._changed(family=checked_family(family, self.problem.n_responses))

    def with_weights(self, weights: ArrayLike | None) -> Self:
        """This model with other weights, one for each row of `index`. Weight 0 leaves a row out."""
        if frames.is_from("pandas", weights, "Series"):
            frames.shared_labels({"weights": weights}, self.index, "the model")
        checked = observations.row_values("weights", weights, len(self.problem.table), 1, self.labels)
        model = self._changed(weights=checked)
        sources = {name: column for name, column in self.layout.sources.items() if name != "weights"}
        model.layout = replace(self.layout, sources=sources)
        return model

    def without(self, places: ArrayLike) -> Self:
        """This model with weight 0 at these positions, which must leave the coefficients identified.

        The other rows may all be tied or fit exactly: the scale still stops at the whole data's resolution.
        """
        model = copy.copy(self)
        model.problem = self.problem.refit(weights=weights_without(self.problem, places))
        return model

    def with_priors(
        self,
        prior: priors.Prior | Mapping[str, priors.ScalarPrior] | None = None,
        scale: ArrayLike | priors.Prior | None = None,
    ) -> Self:
        """This model with other priors. Whatever is not named stays as it is."""
        problem = self.problem
        return self._changed(
            coefficient_prior=parameters.coefficient_prior(prior, self.layout, problem.coefficient_prior),
            scale=problem.scale if scale is None else parameters.scale_or_prior(scale, problem.n_responses),
        )

    @property
    def family(self) -> Family:
        """The distribution of the errors."""
        return self.problem.family

    @property
    def formula(self) -> str | None:
        """The formula, if the model was made from one."""
        return self.layout.design.text if self.layout.design else None

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names of the columns of `X`."""
        return parameters.column_names(self.layout)

    @cached_property
    def response_names(self) -> tuple[str, ...]:
        """The names of the columns of `y`."""
        return parameters.distinct(self.layout.response_names, (), "again")

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        """The names of the coefficients: with several responses, "column[response]", response by response."""
        return parameters.by_response(self.column_names, self.response_names)

    @property
    def scale_names(self) -> tuple[str, ...]:
        """The names of the scales and correlations, if they are learned."""
        learned = isinstance(self.problem.scale, priors.Prior)
        return parameters.scale_names(self.response_names) if learned else ()

    @property
    def shape_names(self) -> tuple[str, ...]:
        """The names of the family's learned shapes. One that a column has taken becomes "df (family)"."""
        return parameters.distinct(self.family.learned, self.coefficient_names, "family")

    @cached_property
    def names(self) -> list[str]:
        """The names of all the parameters, in the order of a draw."""
        return [*self.coefficient_names, *self.scale_names, *self.shape_names]

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that new data must have."""
        return self.layout.predictors

    @property
    def categories(self) -> dict[str, list[Any]]:
        """The categories of each categorical column."""
        return self.layout.design.categories if self.layout.design else {}

    @property
    def index(self) -> pd.Index:
        """The labels of the rows in the model: the data's own, or positions from 0."""
        return as_index(self.labels, len(self.problem.table))

    @property
    def dropped(self) -> pd.Index:
        """The labels of the rows left out for missing values."""
        return as_index(self.dropped_labels, 0)

    @property
    def X(self) -> Floats:
        """The design, with the intercept's column first if there is one."""
        return _read_only(self.problem.table[:, : -self.problem.n_responses])

    @property
    def y(self) -> Floats:
        """The responses, of shape (n,) or (n, k)."""
        k = self.problem.n_responses
        return _read_only(self.problem.table[:, -1] if k == 1 else self.problem.table[:, -k:])

    @property
    def weights(self) -> Floats | None:
        """Each row's frequency, if given."""
        return None if self.problem.weights is None else _read_only(self.problem.weights)

    @property
    def relative_scale(self) -> Floats | None:
        """Each row's multiplier of the scale, if given."""
        return None if self.problem.relative_scale is None else _read_only(self.problem.relative_scale)

    @property
    def offset(self) -> Floats | None:
        """The known part of the mean, if given, in the shape of `y`."""
        return None if self.problem.offset is None else _read_only(self.problem.offset.reshape(self.y.shape))

    @property
    def proper(self) -> bool:
        """Whether every prior is proper, so that the evidence is defined and not just up to a constant."""
        prior, scale = self.problem.coefficient_prior, self.problem.scale
        used = [*(prior if isinstance(prior, tuple) else ()), scale, *self.family.learned.values()]
        return all(each.proper for each in used if isinstance(each, priors.Prior))

    def prior_lines(self) -> dict[str, str]:
        """The priors in words: {what: its prior}."""
        prior, scale, k = self.problem.coefficient_prior, self.problem.scale, self.problem.n_responses
        groups: dict[priors.Prior, list[str]] = {}
        for place, name in enumerate(self.coefficient_names):
            groups.setdefault(prior[place] if isinstance(prior, tuple) else prior, []).append(name)
        lines = {
            "coefficients" if len(groups) == 1 and len(names) > 1 else checks.listing(names, 3): repr(each)
            for each, names in groups.items()
        }
        what = "scale" if k == 1 else "scatter matrix"
        if not isinstance(scale, priors.Prior):
            lines[what] = f"known, {scale[0, 0] ** 0.5:.6g}" if k == 1 else "known"
        elif scale == priors.Jeffreys():
            density = "1/scale" if k == 1 else f"|S|^(-{(k + 1) / 2:g})"
            lines[what] = f"{scale!r}: {density}, stopping at the data's resolution"
        else:
            lines[what] = repr(scale)
        shapes = map(repr, self.family.shape_priors(k).values())
        return lines | dict(zip(self.shape_names, shapes, strict=True))

    def design(self, new: Any) -> Floats:
        """The rows of `X` for new predictors: NaN throughout a row that lacks a value."""
        rows = new_rows.read(self.layout, new)
        return rows.spread(rows.X)

    def log_posterior(self, theta: ArrayLike, gradient: bool = False) -> Any:
        """The log of prior times likelihood at `theta`, of shape (..., d) in the order of `names`.

        It is -inf outside the priors' support. With `gradient`, returns (value, gradient).
        """
        points = frames.numbers(theta, "theta")
        d = len(self.names)
        if points.shape[-1:] != (d,) and (points.ndim, d) != (0, 1):
            raise ValueError(
                f"theta must have {d} values ({checks.listing(self.names)}) on its last axis, "
                f"not shape {points.shape}"
            )
        if np.isnan(points).any():
            raise ValueError("theta holds NaN")
        lead = points.shape[:-1]
        if not gradient:
            return self.problem.log_posterior(points).reshape(lead)[()]
        values, slopes = self.problem.log_posterior(points, gradient=True)
        return values.reshape(lead)[()], slopes.reshape(*lead, d)

    @property
    def description(self) -> str:
        """The formula, or what stands for one in a model made from arrays."""
        columns = self.column_names[self.layout.intercept :]
        shown = [*columns[:3], "...", columns[-1]] if len(columns) > 6 else list(columns)
        right = shown if self.layout.intercept else ["0", *shown]
        return self.formula or f"{' + '.join(self.response_names)} ~ {' + '.join(right) or '1'}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.description}, {self.family!r} errors, {len(self.X):,} rows>"
