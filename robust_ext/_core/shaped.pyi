from collections.abc import Sequence

from typing_extensions import disjoint_base

from robust_ext._core.generator import Generator

@disjoint_base
class Shaped(Generator):
    def __init__(self, dim: int, shapes: Sequence[float | tuple[float, float]] = ...) -> None: ...
