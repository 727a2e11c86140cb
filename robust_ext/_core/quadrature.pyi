"""Adaptive Gauss-Kronrod quadrature. For compiled code only."""
