"""Users' arrays and frames, checked and copied once into the table that the sampler reads."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks, frames, limits
from robust_ext.formula import Design, parse
from robust_ext.frames import Frame, Labels

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Layout:
    """What the table's columns are, and how new rows are to be read."""

    column_names: tuple[str, ...]
    response_names: tuple[str, ...]
    intercept: bool
    design: Design | None = None
    named: bool = True
    """False if X came as a bare array, so that new rows may be matched by position."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The data's columns that gave the weights, relative scale or offset."""

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that new data must have."""
        if self.design is None:
            return self.column_names[self.intercept :]
        return self.design.columns_of(self.design.factors)


@dataclass(frozen=True, eq=False)
class Observations:
    """Checked rows: the table [X | Y], and what else is known about each row."""

    layout: Layout
    table: Floats
    labels: Labels = None
    dropped: Labels = ()
    weights: Floats | None = None
    relative_scale: Floats | None = None
    offset: Floats | None = None


class Block:
    """The columns of y or of X, however they were passed, not yet copied."""

    def __init__(self, values: Any, name: str, labels: Labels = None) -> None:
        self.names: Sequence[str] | None = None
        self._frame = Frame(values, name) if frames.is_frame(values) else None
        if self._frame is not None:
            self.names, self.shape = self._frame.names, (self._frame.size, len(self._frame.names))
            return
        array = frames.numbers(values, name, labels)
        if array.ndim not in (1, 2):
            raise ValueError(f"{name} must have one or two dimensions, not shape {array.shape}")
        self._array = array[:, None] if array.ndim == 1 else array
        self.shape = (len(array), self._array.shape[1])
        if getattr(values, "name", None) not in (None, ""):
            self.names = [str(values.name)]

    def write(self, out: Floats) -> None:
        """Copy the columns into `out`."""
        if self._frame is not None:
            write_columns(self._frame, self._frame.names, out)
            return
        for rows in limits.row_chunks(*self.shape):
            out[rows] = self._array[rows]


def write_columns(frame: Frame, names: Sequence[str], out: Floats) -> None:
    """Copy the named numeric columns of `frame` into `out`."""
    for place, name in enumerate(names):
        out[:, place] = frame.numbers(name)


def require_finite(table: Floats, names: Sequence[str], labels: Labels) -> None:
    """Refuse NaN, inf and absurdly large values, naming the first row that has one."""
    largest = limits.LARGEST_VALUE
    for rows in limits.row_chunks(*table.shape):
        part = table[rows]
        if part.size and not (part.min() >= -largest and part.max() <= largest):
            row, column = np.argwhere(~(np.abs(part) <= largest))[0]
            value = part[row, column]
            fault = f"{value:g}, past the limit of {largest:g}," if math.isfinite(value) else value
            raise ValueError(
                f"{names[column]} is {'NaN' if math.isnan(value) else fault} "
                f"in {frames.row_name(labels, rows.start + row)}"
            )


def row_values(name: str, values: Any, n: int, k: int, labels: Labels, rows: Any = None) -> Floats | None:
    """A checked copy of the weights or relative scale, of shape (n,), or of the offset or y, (n, k).

    `labels` name all n rows; only those at the positions `rows` are kept.
    """
    if values is None:
        return None
    if isinstance(values, str):
        raise TypeError(f"{name} can be a column's name only in a model made from a formula")
    array = frames.numbers(values, name, labels)
    width = k if name in ("offset", "y") else 1
    if array.shape != (n, width) and (array.shape not in ((), (n,), (n, 1)) or (name == "y" and k > 1)):
        each = "one value" if width == 1 else f"{width} values"
        raise ValueError(f"{name} must have {each} for each of the {n:,} rows, not shape {array.shape}")
    result = np.empty((n, width))
    result[:] = array[:, None] if array.ndim == 1 else array
    if rows is not None:
        result, labels = result[rows], rows if labels is None else labels[rows]
    require_finite(result, [name] * width, labels)
    if name in ("offset", "y"):
        return result
    wrong = result < 0 if name == "weights" else result < 1 / limits.LARGEST_VALUE
    if wrong.any():
        row = int(wrong.argmax())
        rule = "zero or more" if name == "weights" else f"positive (at least {1 / limits.LARGEST_VALUE:g})"
        raise ValueError(
            f"{name} must be {rule}, but is {result[row, 0]:g} in {frames.row_name(labels, row)}"
        )
    if name == "weights" and result.sum() > limits.MOST_WEIGHT:
        raise ValueError(
            f"weights count rows, and add up to {result.sum():g}; the limit is {limits.MOST_WEIGHT:g}"
        )
    return result.reshape(-1)


def from_arrays(y: Any, X: Any, intercept: bool, extras: Mapping[str, Any]) -> Observations:
    """Read the arguments of `EllipticalModel`; `extras` holds weights, relative_scale and offset."""
    if isinstance(y, str):
        raise TypeError("y must be an array of numbers; for a formula use EllipticalModel.from_formula")
    if not isinstance(intercept, (bool, np.bool_)):
        raise TypeError(f"intercept must be True or False, not {intercept!r}")
    intercept = bool(intercept)
    columns = {f"X[{key!r}]": column for key, column in X.items()} if isinstance(X, Mapping) else {}
    labels = frames.shared_labels({"y": y, "X": X, **columns, **extras})
    responses = Block(y, "y", labels)
    n, k = responses.shape
    if n == 0 or k == 0:
        raise ValueError("y is empty")
    predictors = None if X is None else Block(X, "X", labels)
    rows, width = (n, 0) if predictors is None else predictors.shape
    if rows != n:
        raise ValueError(f"y has {n:,} rows, but X has {rows:,}")
    p = intercept + width
    limits.check_size(n, p, k)

    given = predictors.names if predictors else None
    layout = Layout(
        ("Intercept",) * intercept + tuple(given or [f"x{j + 1}" for j in range(width)]),
        tuple(responses.names or (["y"] if k == 1 else [f"y{j + 1}" for j in range(k)])),
        intercept,
        named=given is not None,
    )
    table = np.empty((n, p + k))
    table[:, :intercept] = 1.0
    if predictors is not None:
        predictors.write(table[:, intercept:p])
    responses.write(table[:, p:])
    require_finite(table, layout.column_names + layout.response_names, labels)
    checked = {name: row_values(name, values, n, k, labels) for name, values in extras.items()}
    return Observations(layout, table, labels, **checked)


def complete_rows(frame: Frame, columns: Sequence[str], refuse: bool = False) -> NDArray[np.bool_]:
    """Which rows have a value in every one of `columns`."""
    incomplete = np.zeros(frame.size, dtype=bool)
    for name in columns:
        incomplete |= frame.missing(name)
        if refuse and incomplete.any():
            row = frames.row_name(frame.labels, int(incomplete.argmax()))
            raise ValueError(f'column {name!r} has no value in {row}; missing="drop" leaves such rows out')
    return ~incomplete


def missing_rule(missing: str) -> str:
    """The checked argument `missing`."""
    if missing not in ("drop", "raise"):
        raise ValueError(f'missing must be "drop" or "raise", not {missing!r}')
    return missing


def from_formula(
    text: str, data: Any, extras: Mapping[str, Any], missing: str, context: Mapping[str, Any] | None
) -> Observations:
    """Read the arguments of `EllipticalModel.from_formula`."""
    missing_rule(missing)
    if not isinstance(context, (Mapping, type(None))):
        raise TypeError(f"context must be a dict of names, not {type(context).__name__}")
    whole = Frame(data)
    sources = {name: value for name, value in extras.items() if isinstance(value, str)}
    formula = parse(text, (name for name in whole.names if name not in sources.values()))
    k = len(formula.responses)
    limits.check_size(whole.size, len(formula.terms), k)
    frames.shared_labels(extras, whole.labels)

    columns = [name for name in formula.columns if name in whole or name not in (context or ())]
    columns += sources.values()
    keep = complete_rows(whole, columns, refuse=missing == "raise")
    if not keep.any():
        empty = [repr(name) for name in columns if whole.size and whole.missing(name).all()]
        cause = f"; there are none in {checks.listing(empty)}" if empty else ""
        raise ValueError(f"data has no rows with a value in every column that the formula uses{cause}")
    given = {name: whole.numbers(sources[name]) if name in sources else v for name, v in extras.items()}

    def select(keep: NDArray[np.bool_]) -> tuple[Frame, dict[str, Any]]:
        rows = None if keep.all() else np.flatnonzero(keep)
        checked = {name: row_values(name, v, whole.size, k, whole.labels, rows) for name, v in given.items()}
        return whole if rows is None else whole.take(rows), checked

    frame, checked = select(keep)
    dropped = () if frame is whole else whole.take(np.flatnonzero(~keep)).labels
    weights = checked["weights"]
    stateful = any(factor.is_stateful for factor in (*formula.responses, *formula.factors))
    design = Design.learn(formula, _as_weighted(frame, weights, stateful), context)
    try:
        table = _formula_table(design, frame)
    except ValueError:
        # A row of weight 0 is no row, so it is let go if the design, which never saw it, cannot hold it.
        if weights is None or weights.all():
            raise
        keep[keep] = weights > 0
        frame, checked = select(keep)
        table = _formula_table(design, frame)
    responses = tuple(response.label for response in design.responses)
    layout = Layout(design.column_names, responses, design.intercept, design, sources=sources)
    return Observations(layout, table, frame.labels, dropped, **checked)


_MOST_REPEATED_ROWS = 10_000_000


def _as_weighted(frame: Frame, weights: Floats | None, stateful: bool) -> Frame:
    """The rows that categories, centres and knots are learned from: each as often as its weight says."""
    if weights is None or not weights.any():
        return frame
    if stateful and weights.sum() <= _MOST_REPEATED_ROWS and (weights == np.round(weights)).all():
        return frame.take(np.repeat(np.arange(frame.size), weights.astype(np.intp)))
    return frame if weights.all() else frame.take(np.flatnonzero(weights))


def _formula_table(design: Design, frame: Frame) -> Floats:
    p, k = len(design.column_names), len(design.responses)
    limits.check_size(frame.size, p, k)
    table = np.empty((frame.size, p + k))
    design.write_predictors(frame, table[:, :p])
    design.write_responses(frame, table[:, p:])
    require_finite(table, [*design.column_names, *(r.label for r in design.responses)], frame.labels)
    return table
