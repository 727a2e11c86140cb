"""Drawing the rows of a data set, from a handful to millions, with the outliers marked and named."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from robust_ext.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MANY_POINTS = 1000
NAMED_ROWS = 10
_CELLS = 400  # of the grid on which crowded points are thinned
_FAR = 12  # times the range of the other rows
# Where a name may go, as (right, up) in label widths and heights, the nearest first.
_PLACES = [(side, up) for up in (0.5, -0.6, 1.6, -1.7, 2.7, -2.8) for side in (1, -1)]


def draw_rows(ax: Axes, x: np.ndarray, y: np.ndarray, outliers: np.ndarray) -> None:
    """Scatter the rows. `outliers` are positions, worst first."""
    is_ordinary = np.ones(len(x), bool)
    is_ordinary[outliers] = False
    crowded = len(x) > MANY_POINTS
    ordinary_x, ordinary_y = thin(x[is_ordinary], y[is_ordinary])
    look: dict[str, Any] = {"linestyle": "none", "markeredgewidth": 0, "rasterized": crowded}
    size, alpha = (2.5, 0.4) if crowded else (4.5, 0.7)
    ax.plot(ordinary_x, ordinary_y, marker="o", color=style.GREY, markersize=size, alpha=alpha, **look)
    if len(outliers):
        look |= {"markersize": 7 if len(outliers) <= 50 else 4, "color": style.VERMILION, "zorder": 2.5}
        ax.plot(*thin(x[outliers], y[outliers]), marker="^", label="outliers", **look)


def thin(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop points that others would hide. The grid follows the ranks, so that tails keep every point."""
    if len(x) <= 20 * MANY_POINTS:
        return x, y
    cell = np.zeros(len(x), np.int64)
    for values in (x, y):
        by_rank = np.quantile(values[:: len(values) // (10 * MANY_POINTS)], np.linspace(0, 1, _CELLS // 8))
        edges = np.union1d(by_rank, np.linspace(values.min(), values.max(), _CELLS))
        cell = cell * 2 * _CELLS + np.searchsorted(edges, values)
    kept = pd.Series(cell).groupby(cell, sort=False).cumcount().to_numpy() < 3
    return x[kept], y[kept]


def pinned(values: np.ndarray, outliers: np.ndarray) -> np.ndarray:
    """Values with the farthest outliers brought in, so that they do not flatten all the other rows."""
    ordinary = np.delete(values, outliers)
    low, high = ordinary.min(), ordinary.max()
    span = high - low
    if span == 0:
        return values
    is_far = (values < low - _FAR * span) | (values > high + _FAR * span)
    near = values[~is_far]
    margin = 0.3 * np.ptp(near)
    return np.clip(values, near.min() - margin, near.max() + margin)


def name_points(ax: Axes, x: np.ndarray, y: np.ndarray, names: list[str]) -> None:
    """Write each name beside its point, clear of the other names. Call it once the limits are final."""
    ax.autoscale_view()
    to_points = 72 / ax.figure.dpi
    spots = ax.transData.transform(np.column_stack([x, y])) * to_points
    left, bottom, right, top = np.array(ax.bbox.extents) * to_points
    taken = [(*spot, 3.0, 3.0) for spot in spots]  # centres and half sizes
    for point, spot, name in zip(zip(x, y, strict=True), spots, names, strict=True):
        half_width, half_height = 2.8 * len(name) + 1, 5.0
        for side, up in _PLACES:
            offset = np.array([side * (half_width + 5), up * 2 * half_height])
            across, height = spot + offset
            is_inside = left < across - half_width and across + half_width < right + 8
            is_clear = all(
                abs(across - other_x) >= half_width + other_width
                or abs(height - other_y) >= half_height + other_height
                for other_x, other_y, other_width, other_height in taken
            )
            if is_inside and bottom + half_height < height < top and is_clear:
                taken.append((across, height, half_width, half_height))
                leader = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5, "shrinkA": 0}
                ax.annotate(
                    style.literal(name),
                    point,
                    xytext=tuple(offset),
                    textcoords="offset points",
                    ha="center",
                    va="center",
                    fontsize=8,
                    bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
                    arrowprops=leader | {"patchA": None, "relpos": (side < 0, 0.5)} if abs(up) > 1 else None,
                ).set_in_layout(False)
                break


def name_rows(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    labels: pd.Index,
    rows: np.ndarray,
    notes: np.ndarray | None = None,
) -> None:
    """Name the first few of `rows`. A finite note, the true value of a pinned row, follows its label."""
    rows = rows[:NAMED_ROWS]
    names = [str(label)[:20] for label in labels[rows]]
    if notes is not None:
        names = [
            f"{name} (at {note:.3g})" if np.isfinite(note) else name
            for name, note in zip(names, notes[rows], strict=True)
        ]
    name_points(ax, x[rows], y[rows], names)
