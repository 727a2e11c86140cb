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
from robust_ext.model import EllipticalModel, load
from robust_ext.posterior import Posterior

__all__ = [
    "Cauchy",
    "ContaminatedNormal",
    "ConvergenceWarning",
    "Custom",
    "EllipticalModel",
    "ExponentialPower",
    "ExtendedPower",
    "Family",
    "Laplace",
    "LogPareto",
    "Logistic",
    "Normal",
    "Posterior",
    "RamsayNovick",
    "RobustWarning",
    "Slash",
    "StudentT",
    "datasets",
    "families",
    "load",
    "priors",
]
