"""Used from C alone."""

from robust_ext._core.target import Target

class Trace:
    def __init__(self, target: Target, chains: int) -> None: ...
