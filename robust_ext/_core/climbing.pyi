"""Used from C alone."""

from robust_ext._core.target import Target

class Climber:
    def __init__(self, target: Target) -> None: ...
