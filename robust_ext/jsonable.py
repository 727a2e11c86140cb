"""Results in the types of strict JSON."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def plain(value: Any) -> Any:
    """`value` in JSON types. A number that is not finite becomes None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, (int, str)) else str(value)


def records(table: pd.DataFrame, key: str) -> list[dict[str, Any]]:
    """One dict for each row, with the row's label under `key`."""
    keys = [key, *(f"{name} (column)" if name == key else str(name) for name in table.columns)]
    return [dict(zip(keys, plain(row), strict=True)) for row in table.itertuples(name=None)]
