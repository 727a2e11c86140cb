"""Error families side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from robust_ext import checks
from robust_ext.families import Family
from robust_ext.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ERROR = "error / scale"


def densities(families: Family | Iterable[Family], *, limit: float = 5, ax: Axes | None = None) -> Axes:
    """Each family's density at scale 1, out to `limit`."""
    grid = np.linspace(-1, 1, 601) * checks.positive("limit", limit)
    ax = _curves(families, grid, lambda family: family.pdf(grid), ax, _ERROR, "density")
    ax.set_ylim(bottom=0)
    return ax


def tail_thickness(families: Family | Iterable[Family], *, limit: float = 10, ax: Axes | None = None) -> Axes:
    """The chance of an error beyond each distance, on a log scale."""
    grid = np.linspace(0, checks.positive("limit", limit), 301)
    ax = _curves(
        families, grid, lambda family: 2 * family.sf(grid), ax, "distance / scale", "chance of a larger error"
    )
    ax.set_yscale("log")
    smallest = min(np.min(line.get_ydata()) for line in ax.lines)
    ax.set_ylim(max(smallest, 1e-8), 1.5)  # the normal's tail would flatten all the others
    return ax


def pull(families: Family | Iterable[Family], *, limit: float = 10, ax: Axes | None = None) -> Axes:
    """The influence function psi: how hard an error of each size pulls on the fit."""
    grid = np.linspace(-1, 1, 601) * checks.positive("limit", limit)
    ax = _curves(families, grid, lambda family: family.psi(grid), ax, _ERROR, "pull on the fit (psi)")
    style.reference_line(ax, y=0)
    return ax


def _curves(
    families: Family | Iterable[Family],
    grid: np.ndarray,
    curve: Callable[[Family], np.ndarray],
    ax: Axes | None,
    xlabel: str,
    ylabel: str,
) -> Axes:
    chosen = list(families) if isinstance(families, Iterable) else [families]
    if not chosen or not all(isinstance(family, Family) for family in chosen):
        raise TypeError(f"families must be one or more error families, such as StudentT(4), not {families!r}")
    curves = [curve(family) for family in chosen]
    ax = style.prepare(ax, xlabel, ylabel)
    for position, (family, values) in enumerate(zip(chosen, curves, strict=True)):
        ax.plot(grid, values, label=style.literal(family), **style.line_style(position))
    ax.set_xlim(grid[0], grid[-1])
    style.legend(ax)
    return ax
