import numpy as np
from numpy.typing import NDArray

from robust_ext._core.rows import Rows
from robust_ext._core.workers import Workers

class Survey:
    coefficients: NDArray[np.float64]
    roots: NDArray[np.float64]
    floor: NDArray[np.float64]
    exact: NDArray[np.float64]
    def __init__(self, rows: Rows, bit_generator: np.random.BitGenerator, workers: Workers) -> None: ...
