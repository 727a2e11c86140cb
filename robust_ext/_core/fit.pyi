import numpy as np
from numpy.typing import NDArray

from robust_ext._core.modes import Modes

SAMPLERS: dict[str, type]

class Fit:
    method: str
    found: bool
    converged: bool
    uncovered: bool
    unresolved: bool
    at_floor: bool
    log_evidence: float
    log_evidence_error: float
    pareto_k: float
    acceptance: float
    least_ess: float
    worst_r_hat: float
    draws: NDArray[np.float64]
    statistics: NDArray[np.float64]
    modes: NDArray[np.float64]
    mode_mass: NDArray[np.float64]
    mode_log_mass: NDArray[np.float64]
    def __init__(
        self,
        search: Modes,
        bit_generator: np.random.BitGenerator,
        method: str,
        chains: int,
        ess: float,
        draws: int,
    ) -> None: ...
