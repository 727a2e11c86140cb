"""Used from C alone."""

from robust_ext._core.parameters import Parameters

class Mixture:
    def __init__(self, parameters: Parameters) -> None: ...
