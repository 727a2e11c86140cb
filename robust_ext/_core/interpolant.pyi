"""Lazily built Chebyshev patches. For compiled code only."""
