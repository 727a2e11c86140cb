"""Robust Bayesian estimation with elliptical error families."""

from importlib import import_module
from typing import TYPE_CHECKING

from robust_ext import datasets, diagnostics, families, priors
from robust_ext.analysis import Report, analyze
from robust_ext.batch import Batch, fit_groups, fit_many, fit_responses
from robust_ext.comparison import Comparison, compare
from robust_ext.exceptions import BatchWarning, ConvergenceWarning, RobustWarning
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
from robust_ext.influence import InfluenceAnalyzer
from robust_ext.model import EllipticalModel, load
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from robust_ext import plots
    from robust_ext.tables import read_table

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "BatchWarning",
    "Cauchy",
    "Comparison",
    "ContaminatedNormal",
    "ConvergenceWarning",
    "Custom",
    "EllipticalModel",
    "ExponentialPower",
    "ExtendedPower",
    "Family",
    "InfluenceAnalyzer",
    "Laplace",
    "LogPareto",
    "Logistic",
    "Normal",
    "Posterior",
    "RamsayNovick",
    "Report",
    "RobustWarning",
    "Slash",
    "StudentT",
    "analyze",
    "compare",
    "datasets",
    "diagnostics",
    "families",
    "fit_groups",
    "fit_many",
    "fit_responses",
    "load",
    "plots",
    "priors",
    "read_table",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # These two need pandas, which a fit on arrays must not load.
        if name == "plots":
            return import_module("robust_ext.plots")
        if name == "read_table":
            return import_module("robust_ext.tables").read_table
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
