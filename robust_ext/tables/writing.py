"""Writing tables that spreadsheets will open."""

import os
from typing import TextIO

import pandas as pd

from robust_ext.tables.numbers import is_number


def write_csv(table: pd.DataFrame, target: str | os.PathLike[str] | TextIO) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets an apostrophe."""
    inert = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            inert.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    inert.columns = [_inert(name) for name in table.columns]
    inert.to_csv(target, index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell):
        return "'" + cell
    return cell
