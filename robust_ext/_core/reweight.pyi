import numpy as np
from numpy.typing import NDArray

from robust_ext._core.generator import Generator
from robust_ext._core.target import Target
from robust_ext._core.workers import Workers

class Sweep:
    def __init__(
        self,
        target: Target,
        draws: NDArray[np.float64],
        powers: NDArray[np.float64],
        contaminant: Generator | None,
        workers: Workers,
    ) -> None: ...
    def log_weights(self) -> NDArray[np.float64]: ...
    def sums(
        self, features: NDArray[np.float64], batches: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
