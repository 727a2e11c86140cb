from collections.abc import Sequence
from typing import Any

KINDS: dict[str, int]

class ScalarPriors:
    size: int
    def __init__(self, entries: Sequence[tuple[Any, ...]]) -> None: ...
