"""Reading CSV, TSV and Parquet files into data frames."""

import io
import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import pandas as pd

from robust_ext.extras import require
from robust_ext.tables.cells import MISSING, TextColumn
from robust_ext.tables.delimited import DelimitedText
from robust_ext.tables.layout import find_layout
from robust_ext.tables.names import find_column, tidy

_PARQUET = {".parquet", ".pq"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] | None = None,
    *,
    others: bool = False,
    categories: Collection[str] = (),
    text: Collection[str] = (),
    na: Collection[str] | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Parquet file ("-" is standard input), with its data rows labelled from 1.

    `columns` are found whatever their case and spacing, and returned under the names given. The rest are
    not checked, and are left out unless `others` is true. A column that mixes numbers and text is an error
    naming the cell, unless it is among `categories`; those in `text` are never turned into numbers.
    `na` replaces the usual spellings of a missing value. The separator, the decimal mark and the header
    line (from 1) are found from the file unless given.
    """
    _check_options(separator, decimal, header_line)
    wanted = list(dict.fromkeys(columns or ()))
    others = others or columns is None
    missing = MISSING if na is None else tuple(na)
    suffix = Path(path).suffix.lower()
    try:
        if suffix in _WORKBOOKS:
            raise ValueError("it is a workbook; save the sheet as CSV")
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        locate: Callable[[int], str]
        if suffix in _PARQUET:
            raw = _read_parquet(content)
            chosen = _choose(wanted, [tidy(str(name)) for name in raw.columns], others)
            mark, locate = decimal, lambda row: f"row {row + 1}"
        else:
            decoded = _decode(content, encoding)
            layout = find_layout(decoded, wanted, separator, header_line)
            chosen = _choose(wanted, layout.names, others)
            source = DelimitedText(decoded, layout)
            mark, locate = decimal or layout.decimal_mark(), source.locate
            raw = source.parse(mark, missing, [chosen[name] for name in text if name in chosen])
        table = {}
        for name, position in chosen.items():
            values = raw.iloc[:, position]
            if values.dtype == object or isinstance(values.dtype, pd.StringDtype):
                column = TextColumn(name, values, missing, locate)
                table[name] = column.labels() if name in text else column.convert(mark, name in categories)
            else:
                table[name] = values.astype(float).array if values.dtype == bool else values.array
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from error
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(raw) + 1, name="row"), copy=False)


def _check_options(separator: str | None, decimal: str | None, header_line: int | None) -> None:
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise ValueError(f"separator must be one ASCII character such as ';', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if header_line is not None and header_line < 1:
        raise ValueError(f"header_line counts from 1, so it cannot be {header_line}")


def _decode(content: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding=encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"{encoding!r} is not a known encoding") from None
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text; give its --encoding (Excel often writes cp1252 or utf-16)"
        ) from None


def _read_parquet(content: bytes) -> pd.DataFrame:
    require("parquet", "Reading Parquet")
    import pyarrow

    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it is not a readable Parquet file ({error})") from error
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def _choose(wanted: list[str], names: list[str], others: bool) -> dict[str, int]:
    """The position in the file of each column to return."""
    chosen = {name: find_column(name, names) for name in wanted}
    if others:
        taken = set(chosen.values())
        for position, name in enumerate(names):
            if name in chosen and position not in taken:
                raise ValueError(f"two columns are called {name!r}; rename one of them")
            if name and position not in taken:
                chosen[name] = position
    return chosen
