"""Finding the table in a text file: its separator, its header line and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from robust_ext.tables.names import name_key, tidy
from robust_ext.tables.numbers import is_number, proven_marks

SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the first wins: commas and spaces also occur inside cells
SAMPLED_ROWS = 200
SAMPLED_CELLS = 20_000


@dataclass(frozen=True)
class Record:
    """One non-blank row of the file."""

    line: int  # where it ends, counted from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """A separator, the header that it gives, and the first rows below that header."""

    separator: str
    header: Record
    rows: list[Record]

    @property
    def names(self) -> list[str]:
        """The header's cells; some may be empty."""
        first, *others = self.header.cells
        return [first.removeprefix("# "), *others]

    def decimal_mark(self) -> str | None:
        """The decimal mark of the whole file, or None if each column has to prove its own."""
        cells = list(islice((cell for row in self.rows for cell in row.cells), SAMPLED_CELLS))
        proven = proven_marks(cells)
        seen = [mark for mark in ".," if any(mark in cell and is_number(cell) for cell in cells)]
        # Semicolons suggest a country where 1.234 is a thousand. A cell that proves the separator's usual
        # mark settles the doubtful ones; one that proves the other mark may be a stray, such as the list 1,5.
        usual = "," if self.separator == ";" else "."
        if len(proven) == 1 and (proven == [usual] or proven == seen):
            return proven[0]
        return "." if usual == "." and "," not in seen else None


def records(text: str, separator: str) -> Iterator[Record]:
    """The non-blank rows of a text, read lazily."""
    lines = (match.group() for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if separator == " ":  # spaces at the end and NumPy's "# " before the header make no columns
                cells = [cell for position, cell in enumerate(cells) if cell and (position or cell != "#")]
            if any(cell.strip() for cell in cells):
                yield Record(reader.line_num, [tidy(cell) for cell in cells])
    except csv.Error:  # a cell without end; the full parser reports it if this is the real separator
        return


def find_layout(text: str, wanted: Collection[str], separator: str | None, header_line: int | None) -> Layout:
    """The layout whose header holds the most of the wanted columns and best fits the rows below it."""
    if declared := re.match(r'"?sep=(.)"?\W*?\n', text):  # Excel's hint
        separator = separator or declared[1]
        text = text[declared.end() - 1 :]
    keys = {name_key(name) for name in wanted}
    candidates = []
    for candidate in [separator] if separator else SEPARATORS:
        from_header = (row for row in records(text, candidate) if row.line >= (header_line or 1))
        if sample := list(islice(from_header, SAMPLED_ROWS)):
            start = 0 if header_line else _header_position(sample, keys)
            candidates.append(Layout(candidate, sample[start], sample[start + 1 :]))
    if not candidates:
        raise ValueError(f"there is nothing from line {header_line} on" if header_line else "it is empty")
    layout = max(candidates, key=lambda layout: _merit(layout, keys))
    if not header_line and not _matches(layout.header, keys) and all(map(is_number, _filled(layout.header))):
        raise ValueError(f"line {layout.header.line} holds numbers; add a line of column names above it")
    return layout


def _filled(record: Record) -> list[str]:
    return [cell for cell in record.cells if cell]


def _matches(record: Record, keys: set[str]) -> int:
    return len(keys.intersection(name_key(cell.removeprefix("# ")) for cell in record.cells)) if keys else 0


def _header_position(sample: list[Record], keys: set[str]) -> int:
    """Skip titles and notes: they lack the wanted names, or fill fewer cells than the data do."""
    width = Counter(len(_filled(row)) for row in sample[len(sample) // 2 :]).most_common(1)[0][0]

    def merit(position: int) -> tuple[int, bool]:
        row = sample[position]
        filled = _filled(row)
        is_wide = len(filled) + (not row.cells[0]) >= width  # a column of row labels often has no name
        if position == 0:
            return _matches(row, keys), is_wide and not row.cells[0].startswith(("# ", "```"))
        return _matches(row, keys), is_wide and not any(map(is_number, filled))

    return max(range(len(sample)), key=merit)


def _merit(layout: Layout, keys: set[str]) -> tuple[int, bool, bool, int]:
    width = len(layout.header.cells)
    lengths = [len(row.cells) for row in layout.rows]
    has_numbers = any(is_number(cell) for row in layout.rows for cell in row.cells)
    # Spaces cannot mark an empty cell, so a row of another length would shift its values unseen.
    if layout.separator == " " and not (has_numbers and set(lengths) == {width}):
        return -1, False, False, 0
    splits = width > 1 and 2 * sum(length >= width for length in lengths) >= len(lengths)
    return _matches(layout.header, keys), splits, has_numbers, -layout.header.line
