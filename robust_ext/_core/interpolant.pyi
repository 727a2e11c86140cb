"""Lazily built Chebyshev patches. For compiled code only."""

from typing import final

@final
class Interpolant: ...
