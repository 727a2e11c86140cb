"""Used from C alone."""

from robust_ext._core.local import Local

class Hamiltonian(Local): ...
