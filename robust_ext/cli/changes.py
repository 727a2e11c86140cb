"""Columns such as `diff(log(price))`, so that a file of levels needs no preparation.

A formula's own functions treat each row alone. These do not, so they are computed on reading, as columns
named by their expression. A saved fit then asks for that name, and `predict` derives it in the same way.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

CHANGE = r"(?<![\w.])diff\((?:log\((?P<logged>[^()`]+)\)|(?P<plain>[^()`]+))\)"


def source(name: str) -> str:
    """The file's column that `name` is read or derived from."""
    match = re.fullmatch(CHANGE, name)
    return (match["logged"] or match["plain"]).strip() if match else name


def derive(name: str, table: pd.DataFrame, by: list[str]) -> pd.Series:
    """The change since the previous row of the same group; missing for its first row."""
    column = source(name)
    values = table[column]
    if values.dtype.kind not in "iuf":
        raise ValueError(f"{name} needs numbers, but column {column!r} does not hold them")
    values = values.astype(float)
    if name.startswith("diff(log("):
        if (values <= 0).any():
            raise ValueError(f"{name} needs positive values, unlike that of row {(values <= 0).idxmax()}")
        values = np.log(values)
    return values.groupby([table[group] for group in by], dropna=False).diff() if by else values.diff()
