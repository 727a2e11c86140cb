from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from robust_ext._core.shaped import Shaped

KNEE: float
TERMS: int

@disjoint_base
class Tabulated(Shaped):
    def __init__(
        self, dim: int, edges: ArrayLike, coefficients: ArrayLike, slope: float, power: float
    ) -> None: ...
