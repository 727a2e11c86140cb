"""Used from C alone."""

from robust_ext._core.rows import Rows
from robust_ext._core.workers import Workers

class Trimmer:
    def __init__(self, rows: Rows, workers: Workers) -> None: ...
