import numpy as np
from numpy.typing import NDArray

from robust_ext._core.target import Target

def by_row(target: Target, draws: NDArray[np.float64], densities: bool) -> NDArray[np.float64]: ...
def log_density(
    target: Target, draws: NDArray[np.float64], likelihood: bool, gradient: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]: ...
