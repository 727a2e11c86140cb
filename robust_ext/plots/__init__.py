"""Plots with Matplotlib. Each takes `ax=` and returns its axes."""

from robust_ext.plots.data import ellipses, fit
from robust_ext.plots.families import densities, pull, tail_thickness
from robust_ext.plots.influence import influence, residual_leverage, sensitivity
from robust_ext.plots.posterior import estimates, qq, trace

__all__ = [
    "densities",
    "ellipses",
    "estimates",
    "fit",
    "influence",
    "pull",
    "qq",
    "residual_leverage",
    "sensitivity",
    "tail_thickness",
    "trace",
]
