"""One way to read users' columns, whether from arrays, dicts, pandas, Polars or Arrow."""

from __future__ import annotations

import copy
import datetime
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks

Labels: TypeAlias = Any
"""Row labels: a pandas Index, an array of positions, or None for 0, 1, 2, ..."""

# Longer columns are converted anew at each use, so that a converted copy of the frame never exists.
_MOST_ROWS_CACHED = 250_000
# Text such as "1", "2", "3" is taken for the codes of categories if there are no more than this many.
_MOST_CODES = 20
_WRITTEN_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Categories:
    """A column of labels: row i holds levels[codes[i]], or nothing if its code is -1."""

    codes: NDArray[np.integer]
    levels: list[Any]
    deliberate: bool = False  # the user said that these are categories, however much they look like numbers
    keep_unused: bool = False
    contrasts: Any = None

    def values(self) -> NDArray[Any]:
        """Each row's label."""
        return np.array([*self.levels, None], dtype=object)[self.codes]


Column: TypeAlias = "NDArray[Any] | Categories"


def is_from(library: str, value: Any, *classes: str) -> bool:
    """Whether `value` is of one of a library's classes, found without importing the library."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, name, ())) for name in classes)


def is_frame(value: Any) -> bool:
    """Whether `value` has named columns."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return (
        isinstance(value, Mapping)
        or is_from("pandas", value, "DataFrame")
        or is_from("polars", value, "DataFrame")
        or is_from("pyarrow", value, "Table")
    )


def row_name(labels: Labels, position: int) -> str:
    """A row as a message names it."""
    label = position if labels is None else labels[position]
    return f"row {label!r}" if isinstance(label, str) else f"row {label}"


def common_labels(first_name: str, first: Labels, second_name: str, second: Labels) -> Labels:
    """The index of two inputs that are to be paired row by row. Either may have none."""
    if first is not None and second is not None and not first.equals(second):
        raise ValueError(
            f"{first_name} and {second_name} have different indexes, so their rows cannot be paired; "
            "align them, or pass .to_numpy() to pair them by position"
        )
    return second if first is None else first


def shared_labels(inputs: Mapping[str, Any], labels: Labels = None, source: str = "data") -> Labels:
    """The index of the pandas objects among `inputs`, which must all have the same one."""
    for name, value in inputs.items():
        if is_from("pandas", value, "Series", "DataFrame"):
            source = name if labels is None else source
            labels = common_labels(source, labels, name, value.index)
    return labels


def _as_array(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array, shared if possible, with NaN or None for whatever is missing."""
    if is_from("pandas", values, "Series", "Index"):
        if isinstance(values.dtype, np.dtype):
            return values.values
        if values.dtype.kind in "biuf":
            return values.to_numpy(dtype=float, na_value=np.nan)
        return values.to_numpy(dtype=None if values.dtype.kind in "mM" else object)
    if is_from("numpy.ma", values, "MaskedArray") and np.ma.is_masked(values):
        return values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
    if is_from("scipy.sparse", values, "spmatrix", "sparray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    # NumPy turns a list of numbers with one string in it into strings, which would hide the culprit.
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def _is_number(value: Any) -> bool:
    return isinstance(value, (Real, Decimal, np.bool_))


def _is_missing(value: Any) -> bool:
    return value is None or is_from("pandas._libs.missing", value, "NAType")


def _refuse_dates(name: str) -> TypeError:
    return TypeError(
        f"{name} holds dates or durations; convert them to numbers, such as days since the first"
    )


def numbers(values: Any, name: str, labels: Labels = None) -> NDArray[Any]:
    """`values` as an array of a real dtype, NaN where missing. It may share the caller's memory."""
    array = _as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "mM":
        raise _refuse_dates(name)
    if array.dtype.kind != "O" or array.ndim == 0:
        kind = type(values).__name__ if array.ndim == 0 else array.dtype
        raise TypeError(f"{name} must hold real numbers, not {kind}")
    result = np.full(array.shape, np.nan)
    for place, value in np.ndenumerate(array):
        if _is_number(value):
            result[place] = value
        elif not _is_missing(value):
            raise ValueError(f"{name} must hold numbers, but has {value!r} in {row_name(labels, place[0])}")
    return result


def _level(value: Any) -> Any:
    """A label in a form that JSON keeps. 2001.0 is 2001: one missing value makes a column of floats."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, (str, int, float)) else str(value)


def categorize(values: Any) -> Categories:
    """The distinct values of an array or pandas Series as sorted levels."""
    return _sorted_categories(*_distinct(values))


def _distinct(values: Any) -> tuple[NDArray[np.integer], list[Any]]:
    import pandas as pd

    codes, distinct = pd.factorize(values)
    return codes, distinct.tolist()


def _sorted_categories(codes: NDArray[np.integer], distinct: list[Any]) -> Categories:
    found = [_level(value) for value in distinct]
    levels = sorted(set(found), key=lambda level: (isinstance(level, str), level))
    place = {level: code for code, level in enumerate(levels)}
    return Categories(np.array([*(place[level] for level in found), -1])[codes], levels)


def _read_column(values: Any, name: str) -> Column:
    if is_from("polars", values, "Series") and is_from("polars", values.dtype, "Enum"):
        codes = values.to_physical().cast(int).fill_null(-1).to_numpy()
        return Categories(codes, values.dtype.categories.to_list(), deliberate=True)
    if is_from("pandas", getattr(values, "dtype", None), "CategoricalDtype"):
        held = getattr(values, "array", values)
        return Categories(held.codes, [_level(level) for level in held.categories], deliberate=True)
    if is_from("pandas", getattr(values, "dtype", None), "StringDtype"):
        return categorize(getattr(values, "array", values))
    array = _as_array(values, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one value a row, not shape {array.shape}")
    if array.dtype.kind != "O":
        return numbers(array, name)
    try:
        codes, distinct = _distinct(array)
    except TypeError:
        raise TypeError(f"{name} must hold numbers or text, not collections") from None
    if all(map(_is_number, distinct)):
        return np.array([*distinct, np.nan], dtype=float)[codes]
    if any(isinstance(value, (datetime.date, datetime.timedelta)) for value in distinct):
        raise _refuse_dates(name)
    return _sorted_categories(codes, distinct)


def _looks_numeric(level: Any) -> bool:
    """Whether a label is a number, or is text that a person would read as one."""
    return not isinstance(level, str) or _WRITTEN_NUMBER.fullmatch(level.strip()) is not None


class Frame:
    """Named columns of one length, read only when asked for."""

    def __init__(self, data: Any, argument: str = "data") -> None:
        if not is_frame(data):
            raise TypeError(
                f"{argument} must be a pandas or Polars DataFrame or a dict of columns, "
                f"not {type(data).__name__}"
            )
        self.argument = argument
        self.labels: Labels = None
        self._rows: NDArray[np.intp] | None = None
        self._cache: dict[str, Column] = {}
        if isinstance(data, Mapping):
            data = self._from_mapping(data)
            keys = list(data)
        else:
            self.size = len(data)
            self.labels = shared_labels({argument: data})
            if isinstance(data, np.ndarray):
                keys = list(data.dtype.names or ())
            else:
                keys = list(data.column_names if is_from("pyarrow", data, "Table") else data.columns)
        self._data = data
        self.names = [str(key) for key in keys]
        self._keys = dict(zip(self.names, keys, strict=True))

    def _from_mapping(self, data: Mapping[Any, Any]) -> dict[Any, Any]:
        """Check the lengths of a dict's columns, and repeat any single values in it."""
        lengths = {key: len(value) for key, value in data.items() if _has_rows(value)}
        self.size = max(lengths.values(), default=1)
        for key, length in lengths.items():
            if length != self.size:
                raise ValueError(f"column {key!r} has {length} rows, but others have {self.size}")
        self.labels = shared_labels({f"column {key!r}": value for key, value in data.items()})
        return {key: value if key in lengths else np.full(self.size, value) for key, value in data.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def take(self, rows: NDArray[np.intp]) -> Frame:
        """The rows at these positions, with their labels."""
        result = copy.copy(self)
        result.size = len(rows)
        result.labels = rows if self.labels is None else self.labels[rows]
        result._rows = rows if self._rows is None else self._rows[rows]
        return result

    def source(self, name: str) -> Any:
        """A whole column, as its own library holds it."""
        if name not in self._keys:
            raise ValueError(f"{self.argument} has no column {name!r}; {checks.suggestion(name, self.names)}")
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise ValueError(f"{self.argument} has more than one column called {name!r}")
        return self._data[self._keys[name]]

    def column(self, name: str) -> Column:
        """A column as numbers, NaN where missing, or as categories."""
        column = self._cache.get(name)
        if column is None:
            column = _read_column(self.source(name), f"column {name!r}")
            if self.size <= _MOST_ROWS_CACHED or isinstance(column, Categories):
                self._cache[name] = column
        if self._rows is None:
            return column
        if isinstance(column, Categories):
            return replace(column, codes=column.codes[self._rows])
        return column[self._rows]

    def numbers(self, name: str) -> NDArray[Any]:
        """A column that has to be numeric."""
        return self.require_numbers(self.column(name), name)

    def require_numbers(self, column: Column, name: str) -> NDArray[Any]:
        """`column` if it is numeric; otherwise an error that names the cell most likely at fault."""
        if not isinstance(column, Categories):
            return column
        suspicion = [isinstance(level, str) + (not _looks_numeric(level)) for level in column.levels]
        by_row = np.array([*suspicion, 0])[column.codes]
        if by_row.any():
            row = int(by_row.argmax())
            raise ValueError(
                f"column {name!r} must hold numbers, but has the text "
                f"{column.levels[column.codes[row]]!r} in {row_name(self.labels, row)}"
            )
        values = [np.nan if isinstance(level, str) else level for level in column.levels]
        return np.array([*values, np.nan])[column.codes]

    def refuse_spoilt_numbers(self, column: Categories, name: str) -> None:
        """Refuse text that is mostly numbers: one stray cell must not turn a measurement into categories."""
        few = len(column.levels) <= min(_MOST_CODES, self.size / 2)
        if column.deliberate or (few and all(str(level).isdecimal() for level in column.levels)):
            return
        numeric = np.array([_looks_numeric(level) for level in column.levels])
        if 2 * np.count_nonzero(numeric[column.codes]) > self.size:
            try:
                self.require_numbers(column, name)
            except ValueError as error:
                raise ValueError(
                    f"{error}; make the column numeric, or write C({name}) if these are categories"
                ) from None

    def missing(self, name: str) -> NDArray[np.bool_]:
        """Which rows have no value in a column."""
        column = self.column(name)
        return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def _has_rows(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
