"""How numbers are spelled in files."""

import re
from collections.abc import Iterable

CURRENCIES = "$€£¥₹"

_SPELLING = str.maketrans(
    {"−": "-", "–": "-", "’": "'"} | {chr(0xFF00 + offset): chr(0x20 + offset) for offset in range(11, 26)}
)
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def _grammar(mark: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def parse(cell: str, mark: str) -> float | None:
    """The number in a tidied cell when `mark` is the decimal mark, or None if it holds none."""
    cell = cell.translate(_SPELLING)
    if _GRAMMARS[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return float(cell) if _INFINITY.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def proven_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks that some cell needs (`12,5`, but not `1,234`), the one that most need first."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        possible = [mark for mark in votes if parse(cell, mark) is not None]
        if len(possible) == 1:
            votes[possible[0]] += 1
    return sorted((mark for mark in votes if votes[mark]), key=lambda mark: -votes[mark])
