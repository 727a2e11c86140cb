from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robust_ext._core.workers import Workers

class Rows:
    n: int
    n_main: int
    p: int
    k: int
    width: int
    total: float
    def __init__(
        self,
        table: NDArray[np.float64],
        k: int,
        centred: bool,
        weights: NDArray[np.float64] | None = None,
        relative_scale: NDArray[np.float64] | None = None,
        offset: NDArray[np.float64] | None = None,
        swapped: Sequence[int] = (),
    ) -> None: ...
    def compress(self, workers: Workers) -> Rows: ...
