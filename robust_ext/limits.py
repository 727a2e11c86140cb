"""How large a model may be, and the size of the pieces in which large tables are handled."""

from __future__ import annotations

from collections.abc import Iterator

MOST_ROWS = 100_000_000
MOST_COLUMNS = 2_500
MOST_RESPONSES = 50
MOST_COEFFICIENTS = 5_000
MOST_CELLS = 2_000_000_000
MOST_WEIGHT = 1e15  # in total; beyond it, rounding in the log posterior exceeds what is being measured
LARGEST_VALUE = 1e100  # sums of squares of the data have to stay finite

_CHUNK_CELLS = 1 << 18


def check_size(n: int, p: int, k: int) -> None:
    """Refuse a model of n rows, p columns and k responses if it is past a limit."""
    for size, limit, what in (
        (n, MOST_ROWS, "rows"),
        (p, MOST_COLUMNS, "columns in its design"),
        (k, MOST_RESPONSES, "responses (columns of y)"),
        (p * k, MOST_COEFFICIENTS, "coefficients"),
        (n * (p + k), MOST_CELLS, "numbers in its data"),
    ):
        if size > limit:
            raise ValueError(f"the model has {size:,} {what}; the limit is {limit:,}")


def row_chunks(n: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of n rows of `width` numbers, each small enough to stay in cache and to let Ctrl-C through."""
    step = max(_CHUNK_CELLS // max(width, 1), least)
    return (slice(start, min(start + step, n)) for start in range(0, n, step))
