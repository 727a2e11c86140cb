"""Deciding whether a column of text holds numbers or labels, and refusing to guess when it holds both."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from typing import NoReturn

import numpy as np
import pandas as pd

from robust_ext.tables.names import tidy
from robust_ext.tables.numbers import CURRENCIES, is_number, parse, proven_marks

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
# These are missing among numbers, but "None" or "?" may well name a category.
MISSING_NUMBER = frozenset({"na", "n/a", "n.a.", "nan", "null", "none", "missing", ".", "?", "\\n"})

_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,' ]*?\s*([^\W\d].{0,11}|°.?)")
_BRACKET = re.compile(r"\d+ ?[-–] ?\d+|\d+\+")  # 18-25 and 65+ name groups


class TextColumn:
    """A column that the fast parser left as text. Each distinct cell is looked at once."""

    def __init__(
        self, name: str, values: pd.Series, missing: Collection[str], locate: Callable[[int], str]
    ) -> None:
        self.name = name
        self.locate = locate
        self.codes, distinct = pd.factorize(values)
        tidied = (tidy(str(cell)) for cell in distinct.tolist())
        self.cells = ["" if cell in missing else cell for cell in tidied]

    def labels(self) -> np.ndarray:
        """The cells as text, None where missing."""
        return np.array([cell or None for cell in self.cells] + [None], dtype=object)[self.codes]

    def convert(self, mark: str | None, is_category: bool) -> np.ndarray:
        """Numbers or labels. A declared category may mix the two; any other column may not."""
        cells = ["" if cell.casefold() in MISSING_NUMBER else cell for cell in self.cells]
        if is_category:
            return (
                self._numbers(cells, mark) if all(map(is_number, filter(None, self.cells))) else self.labels()
            )
        if {cell.casefold() for cell in cells} <= {"true", "false", ""}:
            return self._spread([float(cell.casefold() == "true") if cell else np.nan for cell in cells])
        if self._is_meant_as_numbers(cells):
            return self._numbers(_without_currency(cells), mark)
        self._check_spellings()
        return self.labels()

    def _spread(self, numbers: list[float]) -> np.ndarray:
        return np.array([*numbers, np.nan])[self.codes]

    def _refuse(self, position: int, problem: str) -> NoReturn:
        place = self.locate(int(np.argmax(self.codes == position)))
        raise ValueError(f"column {self.name!r}, {place}: {self.cells[position][:60]!r} {problem}")

    def _is_meant_as_numbers(self, cells: list[str]) -> bool:
        """Whether half of the cells, or of the distinct ones, are numbers, however badly spelled."""
        is_filled = np.array([bool(cell) for cell in cells])
        is_numeric = np.array([_is_numeric(cell) for cell in cells])
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(cells))
        if 2 * is_numeric.sum() >= is_filled.sum() or 2 * counts[is_numeric].sum() >= counts[is_filled].sum():
            return True
        units = Counter(match[1] for cell in cells if (match := _WITH_UNIT.fullmatch(cell)))
        sharing_a_unit = sum(count for count in units.values() if count > 1)
        return 2 * (is_numeric.sum() + sharing_a_unit) > is_filled.sum()

    def _numbers(self, cells: list[str], mark: str | None) -> np.ndarray:
        if mark is None:
            mark = next(iter(proven_marks(cells)), None)
        numbers = []
        for position, cell in enumerate(cells):
            number = parse(cell, mark or ".") if cell else np.nan
            if number is None and is_number(cell):
                self._refuse(
                    position, f"does not fit the decimal mark {mark!r}; correct it, or give --decimal"
                )
            if number is None:
                self._refuse(
                    position,
                    "is not a number; correct it, name it with --na if it means missing, "
                    f"or write C({self.name}) if the column holds categories",
                )
            if mark is None and cell and number != parse(cell, ","):
                self._refuse(
                    position, "could have a decimal or a thousands mark; give --decimal . or --decimal ,"
                )
            numbers.append(number)
        return self._spread(numbers)

    def _check_spellings(self) -> None:
        seen: dict[str, str] = {}
        for position, cell in enumerate(self.cells):
            first = seen.setdefault(
                unicodedata.normalize("NFKC", cell).casefold().removesuffix(".") or cell, cell
            )
            if first != cell:
                self._refuse(
                    position,
                    f"is nearly {first!r}; spell them alike, or write C({self.name}) to keep them apart",
                )


def _is_numeric(cell: str) -> bool:
    """A number, or digits among signs as in (1.5), <0.1, 12% and dates."""
    if re.search(r"[^\W\d_]", cell):
        return is_number(cell)
    return bool(re.search(r"\d", cell)) and not _BRACKET.fullmatch(cell)


def _without_currency(cells: list[str]) -> list[str]:
    """Drop a currency sign, unless the column mixes currencies."""
    joined = "".join(cells)
    signs = [sign for sign in CURRENCIES if sign in joined]
    return [cell.replace(signs[0], "", 1).strip() for cell in cells] if len(signs) == 1 else cells
