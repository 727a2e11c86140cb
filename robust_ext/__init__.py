"""Robust Bayesian estimation with elliptical error families."""

from robust_ext import datasets, families, priors
from robust_ext.exceptions import ConvergenceWarning, RobustWarning
from robust_ext.families import (
    Cauchy,
    ContaminatedNormal,
    Custom,
    ExponentialPower,
    ExtendedPower,
    Family,
    Laplace,
    Logistic,
    LogPareto,
    Normal,
    RamsayNovick,
    Slash,
    StudentT,
)

__all__ = [
    "Cauchy",
    "ContaminatedNormal",
    "ConvergenceWarning",
    "Custom",
    "ExponentialPower",
    "ExtendedPower",
    "Family",
    "Laplace",
    "LogPareto",
    "Logistic",
    "Normal",
    "RamsayNovick",
    "RobustWarning",
    "Slash",
    "StudentT",
    "datasets",
    "families",
    "priors",
]
