"""Used from C alone."""

import numpy as np
from numpy.typing import NDArray

from robust_ext._core.target import Target

class Starts:
    def __init__(
        self,
        target: Target,
        coefficients: NDArray[np.float64],
        roots: NDArray[np.float64],
        draws: NDArray[np.float64] | None,
        unimodal: bool,
    ) -> None: ...
