"""Parsing the rows of a delimited text with pandas' C parser, and naming the line when one is wrong."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from robust_ext.tables.layout import Layout, Record, records

# Before 3.1, pandas' default converter drops digits.
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
_NO_MARK = "\x01"  # as the decimal mark, it leaves every fraction as text for a closer look
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?|mean:?|average:?", re.IGNORECASE)


class DelimitedText:
    """A decoded file and its layout."""

    def __init__(self, text: str, layout: Layout) -> None:
        self.text = text
        self.layout = layout

    def locate(self, row: int) -> str:
        """A data row, given from 0, as the user should look for it."""
        line = next((f" (line {record.line})" for record in islice(self._rows(), row, None)), "")
        return f"row {row + 1}{line}"

    def parse(
        self, mark: str | None, missing: Collection[str], text_columns: Collection[int]
    ) -> pd.DataFrame:
        """All rows, with columns numbered from 0."""
        layout = self.layout
        if not layout.rows:
            raise ValueError(f"there are no data rows below the header on line {layout.header.line}")
        named = len(layout.names)
        width = max(named, *(len(row.cells) for row in layout.rows))
        try:
            frame = pd.read_csv(
                io.BytesIO(self._body().encode()),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=mark or _NO_MARK,
                header=None,
                names=range(width),
                dtype=dict.fromkeys(text_columns, object),
                na_values=["", *missing],
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                **_EXACT,
            )
        except pd.errors.ParserError as error:
            raise ValueError(
                self._long_row(width) or "a quotation mark is opened and never closed"
            ) from error
        if frame.iloc[:, named:].notna().any(axis=None):
            raise ValueError(self._long_row(named))
        self._refuse_totals(frame)
        return frame.iloc[:, :named]

    def _rows(self) -> Iterator[Record]:
        return (
            row for row in records(self.text, self.layout.separator) if row.line > self.layout.header.line
        )

    def _body(self) -> str:
        """The text below the header, less the rows that hold only spaces and separators."""
        end = -1
        for _ in range(self.layout.header.line):
            end = self.text.index("\n", end + 1)
        blank = rf'\n(?:[ \t\xa0{re.escape(self.layout.separator)}]|"")*+(?=\n|\Z)'
        return re.sub(blank, "", self.text[end:].rstrip().removesuffix("\n```"))  # as copied from a chat

    def _long_row(self, width: int) -> str:
        """Describe the first row that has a value past the header's end, or failing that past `width`."""
        named = len(self.layout.names)
        for row in self._rows():
            if any(row.cells[named:]) or len(row.cells) > max(width, len(self.layout.rows[0].cells)):
                return (
                    f"line {row.line} has {len(row.cells)} cells but the header has {named}; "
                    f"name every column, and put quotes around a cell that contains {self.layout.separator!r}"
                )
        return ""

    def _refuse_totals(self, frame: pd.DataFrame) -> None:
        """A totals row would pass for one more observation, and a wild one."""
        last = frame.iloc[-1]
        is_labelled = any(
            isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (frame[column] == cell).sum() == 1
            for column, cell in last.items()
        )
        numbers = frame.select_dtypes("number").loc[:, last.notna()]
        above, bottom = numbers.iloc[:-1], numbers.iloc[-1].to_numpy(float)
        with np.errstate(all="ignore"):
            is_sum = np.isclose(above.sum(), bottom, rtol=1e-3, atol=0) & (bottom != 0)
            is_mean = is_labelled and np.isclose(above.mean(), bottom, rtol=1e-2, atol=0).any()
        is_unlabelled_sum = len(above) >= 8 and is_sum.size >= 2 and is_sum.all()
        if (is_labelled and is_sum.any()) or is_mean or is_unlabelled_sum:
            raise ValueError(f"{self.locate(len(frame) - 1)} totals the rows above it; delete it")
