from collections.abc import Sequence

from typing_extensions import disjoint_base

from robust_ext._core.shaped import Shaped

class Slash(Shaped): ...
class LogPareto(Shaped): ...

@disjoint_base
class RamsayNovick(Shaped):
    def __init__(
        self, dim: int, shapes: Sequence[float | tuple[float, float]], limit: float | None = ...
    ) -> None: ...
