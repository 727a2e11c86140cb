import numpy as np
from numpy.typing import NDArray

def tail_shape(log_weights: NDArray[np.float64], efficiency: float = 1.0, smooth: bool = False) -> float: ...
