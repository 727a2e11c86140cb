"""Used from C alone."""

class Shear:
    def __init__(self, middle: list[float]) -> None: ...
