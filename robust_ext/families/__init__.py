"""Elliptical error families."""

from robust_ext.families.base import from_dict
from robust_ext.families.builtin import (
    Cauchy,
    ContaminatedNormal,
    ExponentialPower,
    ExtendedPower,
    Laplace,
    Logistic,
    LogPareto,
    Normal,
    RamsayNovick,
    Slash,
    StudentT,
)
from robust_ext.families.custom import Custom
from robust_ext.families.family import Family
from robust_ext.families.multivariate import Multivariate
from robust_ext.families.shapes import Tail

__all__ = [
    "Cauchy",
    "ContaminatedNormal",
    "Custom",
    "ExponentialPower",
    "ExtendedPower",
    "Family",
    "Laplace",
    "LogPareto",
    "Logistic",
    "Multivariate",
    "Normal",
    "RamsayNovick",
    "Slash",
    "StudentT",
    "Tail",
    "from_dict",
]
