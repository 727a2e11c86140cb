"""Row labels as JSON and plain arrays, since an array of objects could only be pickled."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import frames


def describe(labels: frames.Labels, key: str, arrays: dict[str, NDArray[Any]]) -> dict[str, Any] | None:
    """A description of `labels`. Any array that goes with it is put in `arrays`, under `key`."""
    if labels is None:
        return None
    if not frames.is_from("pandas", labels, "Index"):
        arrays[key] = np.asarray(labels, dtype=np.int64)
        return {"kind": "positions", "array": key}

    import pandas as pd

    if isinstance(labels, pd.MultiIndex):
        levels = (labels.get_level_values(level) for level in range(labels.nlevels))
        return {"kind": "levels", "levels": [describe(v, f"{key}.{i}", arrays) for i, v in enumerate(levels)]}
    name = {"name": _plain(labels.name)}
    if isinstance(labels, pd.RangeIndex):
        return {"kind": "range", "range": [labels.start, labels.stop, labels.step]} | name
    if isinstance(labels, pd.PeriodIndex):
        arrays[key] = labels.asi8
        return {"kind": "periods", "array": key, "dtype": str(labels.dtype)} | name
    if isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        arrays[key] = labels.tz_convert(None).to_numpy()
        return {"kind": "array", "array": key, "zone": str(labels.tz)} | name
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind != "O":
        arrays[key] = labels.to_numpy()
        return {"kind": "array", "array": key} | name
    return {"kind": "values", "values": [_plain(label) for label in labels.tolist()]} | name


def restore(description: dict[str, Any] | None, arrays: dict[str, NDArray[Any]]) -> frames.Labels:
    """The labels that `describe` described."""
    if description is None:
        return None
    if description["kind"] == "positions":
        return arrays[description["array"]]

    import pandas as pd

    match description:
        case {"kind": "levels", "levels": levels}:
            return pd.MultiIndex.from_arrays([restore(level, arrays) for level in levels])
        case {"kind": "range", "range": ends}:
            labels = pd.RangeIndex(*ends)
        case {"kind": "periods", "array": key, "dtype": dtype}:
            labels = pd.Index(pd.arrays.PeriodArray(arrays[key], dtype=dtype))
        case {"kind": "array", "array": key, "zone": zone}:
            labels = pd.DatetimeIndex(arrays[key], tz="UTC").tz_convert(zone)
        case {"kind": "array", "array": key}:
            labels = pd.Index(arrays[key])
        case _:
            labels = pd.Index([_original(label) for label in description["values"]], tupleize_cols=False)
    return labels.rename(_original(description["name"]))


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    if isinstance(label, datetime.date):
        return {"time" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    if frames.is_from("pandas", label, "Interval"):
        return {"interval": _plain((label.left, label.right, label.closed))}
    if isinstance(label, (np.number, np.bool_)):
        return label.item()
    return label if label is None or isinstance(label, (str, int, float)) else str(label)


def _original(label: Any) -> Any:
    import pandas as pd

    match label:
        case list():
            return tuple(map(_original, label))
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"time": text}:
            return pd.Timestamp(text)
        case {"interval": parts}:
            return pd.Interval(*_original(parts))
    return label
