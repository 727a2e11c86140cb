"""Used from C alone."""

from numpy.random import BitGenerator

from robust_ext._core.modes import Modes
from robust_ext._core.trace import Trace

class Sampler:
    def __init__(self, modes: Modes, trace: Trace, bit_generator: BitGenerator) -> None: ...
