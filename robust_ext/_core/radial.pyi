"""Tail probabilities and quantiles of the distance. For compiled code only."""

from typing import final

@final
class Radial: ...
