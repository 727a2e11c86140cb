import numpy as np
from numpy.typing import NDArray

from robust_ext._core.priors import ScalarPriors
from robust_ext._core.rows import Rows

class Parameters:
    size: int
    def __init__(
        self,
        rows: Rows,
        coefficient_priors: ScalarPriors,
        shape_priors: ScalarPriors,
        *,
        joint_mean: NDArray[np.float64] | None = None,
        joint_root: NDArray[np.float64] | None = None,
        known_root: NDArray[np.float64] | None = None,
        floor: NDArray[np.float64] | None = None,
        scale_priors: ScalarPriors | None = None,
        wishart: NDArray[np.float64] | None = None,
        determinant_power: float = 0,
        scale_power: float = 0,
        log_constant: float = 0,
    ) -> None: ...
