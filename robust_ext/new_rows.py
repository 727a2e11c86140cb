"""Rows that a model has not seen, read the way its own data were."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks, frames, observations
from robust_ext.frames import Frame, Labels
from robust_ext.observations import Floats, Layout


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete ones among some rows, and where they stand among them all."""

    labels: Labels
    complete: NDArray[np.bool_]
    X: Floats
    y: Floats | None = None
    offset: Floats | None = None
    relative_scale: Floats | None = None

    def spread(self, values: Floats) -> Floats:
        """`values`, one for each complete row, with NaN put in for the other rows."""
        if len(values) == len(self.complete):
            return values
        result = np.full((len(self.complete), *values.shape[1:]), np.nan)
        result[self.complete] = values
        return result


def read(layout: Layout, new: Any, wanted: dict[str, Any] | None = None) -> NewRows:
    """Read `new`, and with it each of "y", "offset" and "relative_scale" that is a key of `wanted`.

    A value in `wanted` is an array, a number, a column's name, or None for the column that the fit used.
    """
    wanted = dict(wanted or {})
    if "y" in wanted and wanted["y"] is None and not layout.predictors and not frames.is_frame(new):
        new, wanted["y"] = None, new  # all that the rows of a location model have is their responses
    if wanted.get("y") is not None and not isinstance(wanted["y"], str):
        y, y_labels = _given_responses(layout, wanted["y"])
        frame = _as_frame(layout, np.empty((len(y), 0)) if new is None and not layout.predictors else new)
        frame.labels = frames.common_labels("new", frame.labels, "y", y_labels)
        wanted["y"] = np.broadcast_to(y, (frame.size, y.shape[-1])) if len(y) == 1 else y
    else:
        frame = _as_frame(layout, new)
    labels = frames.shared_labels(wanted, frame.labels, "new")
    frame.labels = labels
    k = len(layout.response_names)
    columns = list(layout.predictors)
    reads_responses = "y" in wanted and wanted["y"] is None
    if reads_responses:
        del wanted["y"]
        columns += _response_columns(layout, frame)
    arrays = {name: _row_array(layout, frame, name, value) for name, value in wanted.items()}

    complete = observations.complete_rows(frame, columns)
    for array in arrays.values():
        if array.shape[:1] == (frame.size,):
            complete &= ~np.isnan(array).any(axis=tuple(range(1, array.ndim)))
    rows = None if complete.all() else np.flatnonzero(complete)
    found = {
        name: observations.row_values(name, a, frame.size, k, labels, rows) for name, a in arrays.items()
    }
    frame = frame if rows is None else frame.take(rows)
    if reads_responses:
        found["y"] = _responses(layout, frame)
    return NewRows(labels, complete, _predictors(layout, frame), **found)


def _as_frame(layout: Layout, new: Any) -> Frame:
    """`new` with named columns. Those of a bare array are the model's own, in order."""
    names = layout.predictors
    is_series = frames.is_from("pandas", new, "Series")
    if is_series and names and all(name in new.index for name in names):
        frame = Frame(new.to_dict(), "new")  # one row of a data frame
        frame.labels = new.to_frame().columns
        return frame
    if isinstance(new, list) and new and all(isinstance(row, Mapping) for row in new):
        keys = dict.fromkeys(key for row in new for key in row)
        new = {key: [row.get(key) for row in new] for key in keys}
    if frames.is_frame(new):
        frame = Frame(new, "new")
        if layout.named or all(name in frame for name in names):
            return frame
        array, labels = np.empty((frame.size, len(frame.names))), frame.labels
        observations.write_columns(frame, frame.names, array)
    elif new is None or (names and layout.design) or (is_series and layout.named and len(names) > 1):
        raise TypeError(f"new must be a data frame or a dict with the columns {checks.listing(names)}")
    else:
        array, labels = _as_rows(new, "new", len(names))
    if array.ndim != 2 or array.shape[1] != len(names):
        expected = f"the {len(names)} columns of X ({checks.listing(names)})" if names else "no columns"
        raise ValueError(f"new must have {expected}, not shape {array.shape}")
    frame = Frame(dict(zip(names, array.T, strict=True)), "new")
    frame.size, frame.labels = len(array), labels
    return frame


def _as_rows(values: Any, name: str, width: int) -> tuple[NDArray[Any], Labels]:
    """A bare array with its labels. One dimension is a column if `width` is 1, and otherwise a row."""
    array = np.atleast_1d(frames.numbers(values, name))
    if array.ndim == 1 and width != 1:
        return array[None, :], None
    return array[:, None] if array.ndim == 1 else array, frames.shared_labels({name: values})


def _given_responses(layout: Layout, y: Any) -> tuple[NDArray[Any], Labels]:
    """Responses passed apart from the predictors: by name if they have the model's names, or by position."""
    names = layout.response_names
    if frames.is_from("pandas", y, "Series") and len(names) > 1 and all(name in y.index for name in names):
        y = y.to_dict()
    if not frames.is_frame(y):
        return _as_rows(y, "y", len(names))
    frame = Frame(y, "y")
    columns = names if all(name in frame for name in names) else frame.names
    array = np.empty((frame.size, len(columns)))
    observations.write_columns(frame, columns, array)
    return array, frame.labels


def _row_array(layout: Layout, frame: Frame, name: str, value: Any) -> NDArray[Any]:
    if value is None:
        value = layout.sources.get(name)
        if value not in frame:
            column = f"give new a column {value!r} or " if value else ""
            raise ValueError(
                f"the model has {name} values, so the new rows need them too: {column}pass {name}="
            )
    return frame.numbers(value) if isinstance(value, str) else frames.numbers(value, name, frame.labels)


def _response_columns(layout: Layout, frame: Frame) -> list[str]:
    if layout.design is not None:
        return list(layout.design.columns_of(layout.design.responses))
    if not all(name in frame for name in layout.response_names):
        raise ValueError("pass the new rows' responses as y=")
    return list(layout.response_names)


def _responses(layout: Layout, frame: Frame) -> Floats:
    y = np.empty((frame.size, len(layout.response_names)))
    if layout.design is None:
        observations.write_columns(frame, layout.response_names, y)
    elif frame.size:
        layout.design.write_responses(frame, y)
    observations.require_finite(y, layout.response_names, frame.labels)
    return y


def _predictors(layout: Layout, frame: Frame) -> Floats:
    X = np.ones((frame.size, len(layout.column_names)))
    if layout.design is None:
        observations.write_columns(frame, layout.predictors, X[:, layout.intercept :])
    elif frame.size:
        layout.design.write_predictors(frame, X)
    observations.require_finite(X, layout.column_names, frame.labels)
    return X
