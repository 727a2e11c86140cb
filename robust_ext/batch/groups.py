"""One formula for each group of a frame's rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import frames, observations
from robust_ext.formula import parse
from robust_ext.frames import Categories, Frame
from robust_ext.model import EllipticalModel
from robust_ext.observations import Observations

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Groups:
    """Each group's model is the one that `from_formula` makes from that group's rows alone."""

    formula: str
    frame: pd.DataFrame
    """Group after group."""
    bounds: NDArray[np.intp]
    """Where each group starts, and then where the last ends."""
    extras: Mapping[str, Any]
    """The weights, relative scale and offset: each None, a column's name or an array."""
    missing: str
    context: Mapping[str, Any] | None
    assumptions: tuple[Any, Any, Any]
    """The family, the prior and the scale."""

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    def __len__(self) -> int:
        return self.size

    def cut(self, first: int, stop: int) -> Groups:
        bounds = self.bounds[min(first, self.size) : stop + 1]
        rows = slice(bounds[0], bounds[-1])
        extras = {name: v[rows] if isinstance(v, np.ndarray) else v for name, v in self.extras.items()}
        return replace(self, frame=self.frame.iloc[rows], bounds=bounds - bounds[0], extras=extras)

    def model(self, place: int) -> EllipticalModel:
        rows = self._from_shared_table(place)
        if rows is None:
            alone = self.cut(place, place + 1)
            rows = alone._read(alone.frame)
        return EllipticalModel.from_observations(rows, *self.assumptions)

    def _read(self, frame: pd.DataFrame) -> Observations:
        return observations.from_formula(self.formula, frame, self.extras, self.missing, self.context)

    @cached_property
    def _shared(self) -> tuple[Observations, NDArray[np.intp], NDArray[np.intp]] | None:
        """The table of all these groups, and the positions of the rows that it kept and dropped.

        None if a row's entries depend on its group, as with categories, splines and users' functions,
        or if a row is at fault, which must fail its own group only.
        """
        try:
            rows = self._read(self.frame.reset_index(drop=True))
        except (ValueError, TypeError):
            return None
        design = rows.layout.design
        assert design is not None
        if design.levels or design.states or any(map(callable, design.context.values())):
            return None
        kept, dropped = np.asarray(rows.labels), np.asarray(rows.dropped, dtype=np.intp)
        return (rows, kept, dropped) if len(kept) + len(dropped) == len(self.frame) else None

    def _from_shared_table(self, place: int) -> Observations | None:
        if self.size == 1 or self._shared is None:
            return None
        rows, kept, dropped = self._shared
        ends = self.bounds[place : place + 2]
        own = slice(*kept.searchsorted(ends))
        if own.start == own.stop:
            return None
        index, lost = self.frame.index, dropped[slice(*dropped.searchsorted(ends))]
        extras = (None if v is None else v[own] for v in (rows.weights, rows.relative_scale, rows.offset))
        labels = (index[kept[own]], index[lost]) if len(lost) else (index[ends[0] : ends[1]], ())
        return Observations(rows.layout, rows.table[own], *labels, *extras)


def read_groups(
    formula: str,
    data: Any,
    by: Any,
    extras: Mapping[str, Any],
    missing: str,
    context: Mapping[str, Any] | None,
    assumptions: tuple[Any, Any, Any],
) -> tuple[Groups, pd.Index]:
    """Check and copy the arguments of `fit_groups`. Returns the groups, sorted, and their labels."""
    import pandas as pd

    whole = Frame(data)
    listed = by if isinstance(by, (list, tuple)) else [by]
    if not all(isinstance(key, (str, int)) for key in listed):
        raise TypeError("by must be the name of a column, or a list of names")
    keys = list(map(str, listed))
    if not keys or len(set(keys)) < len(keys):
        raise ValueError("by must name a column, or list several different ones")
    if whole.size == 0:
        raise ValueError("data has no rows")
    frames.shared_labels(extras, whole.labels)
    sources = [value for value in extras.values() if isinstance(value, str)]
    parsed = parse(formula, [name for name in whole.names if name not in (*keys, *sources)])
    for factor in (*parsed.responses, *parsed.factors):
        factor.check_functions(context or {})
    used = {name for name in (*parsed.columns, *sources) if name in whole or name not in (context or ())}
    # In the data's own order, which is the order that a "." in the formula stands for.
    columns = {name: _series(whole, name) for name in sorted(used)}
    frame = pd.DataFrame({name: columns[name] for name in whole.names if name in used})
    if whole.labels is not None:
        frame.index = whole.labels

    grouped = pd.DataFrame({key: _key(whole, key) for key in keys}).groupby(keys, dropna=False, observed=True)
    sizes, order = grouped.size(), np.argsort(grouped.ngroup().to_numpy(), kind="stable")
    arrays = {
        name: value if value is None or isinstance(value, str) else _by_row(name, value, whole)[order]
        for name, value in extras.items()
    }
    bounds = np.r_[0, sizes.to_numpy().cumsum()]
    groups = Groups(
        formula, frame.take(order), bounds, arrays, observations.missing_rule(missing), context, assumptions
    )
    return groups, sizes.index


def _series(whole: Frame, name: str) -> Any:
    """A column as a pandas frame can hold it, whichever library it came from."""
    import pandas as pd

    column = whole.column(name)
    if not isinstance(column, Categories):
        return column
    return pd.Categorical.from_codes(column.codes, column.levels) if column.deliberate else column.values()


def _key(whole: Frame, name: str) -> Any:
    """A column that names groups, which may hold dates too."""
    values = whole.source(name)
    return values.array if frames.is_from("pandas", values, "Series") else np.asarray(values)


def _by_row(name: str, values: Any, whole: Frame) -> NDArray[Any]:
    """An argument with a value for each row. The values are judged with their group."""
    array = frames.numbers(values, name, whole.labels)
    if array.ndim and len(array) != whole.size:
        raise ValueError(
            f"{name} must have a value for each of the {whole.size:,} rows, not shape {array.shape}"
        )
    return array if array.ndim else np.full(whole.size, array)
