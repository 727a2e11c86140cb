"""Pieces of the text that results print."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from robust_ext import checks

if TYPE_CHECKING:
    import pandas as pd


def name_rows(labels: Any, most: int = 12) -> str:
    return f"row{'s' * (len(labels) != 1)} {checks.listing(labels, most)}"


def refit_line(refitted: pd.Series) -> str:
    labels = refitted.index[refitted.to_numpy()]
    return f"Refitted: {name_rows(labels)}." if len(labels) else "No row needed a refit."


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format=lambda value: f"{value:.4g}")


def to_precision(value: float, sd: float) -> str:
    """`value` down to the second significant digit of `sd`."""
    if not (math.isfinite(value) and math.isfinite(sd) and sd > 0):
        return f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(sd))
    if -6 <= decimals <= 6:
        return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return f"{value:.{max(math.floor(math.log10(max(abs(value), sd))) + decimals, 0)}e}"
