import numpy as np
from numpy.typing import NDArray

from robust_ext._core.workers import Workers

def statistics(draws: NDArray[np.float64], workers: Workers | None = None) -> NDArray[np.float64]: ...
def effective_draws(series: NDArray[np.float64]) -> float: ...
