"""Used from C alone."""

from robust_ext._core.sampler import Sampler

class Local(Sampler): ...
