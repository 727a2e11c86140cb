"""Robust Bayesian estimation with elliptical error families."""

from robust_ext import datasets, priors
from robust_ext.exceptions import ConvergenceWarning, RobustWarning

__all__ = [
    "ConvergenceWarning",
    "RobustWarning",
    "datasets",
    "priors",
]
