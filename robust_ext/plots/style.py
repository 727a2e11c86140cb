"""What every plot shares: colours, axes, legends, and text that stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours. Nothing is told apart by colour alone: dashes and markers vary with it.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#666666"
_COLOURS = ("black", BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
_DASHES = ("--", "-", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
_MARKERS = "osD^vPX<"

FIGURE_SIZE = (6.4, 4.2)


def line_style(position: int) -> dict[str, Any]:
    """The look of the line at this position in a set."""
    return {"color": _COLOURS[position % len(_COLOURS)], "linestyle": _DASHES[position % len(_DASHES)]}


def marker_style(position: int) -> dict[str, Any]:
    """The look of the markers at this position in a set."""
    return {"color": _COLOURS[position % len(_COLOURS)], "marker": _MARKERS[position % len(_MARKERS)]}


def literal(label: object, longest: int = 60) -> str:
    """A user's label on one line, safe from Matplotlib's reading of `$...$` as mathematics."""
    text = re.sub(r"[\s\x00-\x1f]+", " ", str(label))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2) + 1 :]}"
    return text.replace("$", r"\$")


def prepare(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """The caller's axes or new ones, labelled."""
    if ax is None:
        require("plot", "Plotting")
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    ax.set_xlabel(literal(xlabel, 70))
    ax.set_ylabel(literal(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes) -> None:
    """Put the legend above the axes, where it hides no data."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    width = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    widths = np.cumsum(sorted((0.5 + 0.06 * len(label) for label in labels), reverse=True))  # inches
    ax.legend(
        handles,
        labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=max(int((widths <= width).sum()), 1),
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
        columnspacing=1.2,
    )


def reference_line(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A faint line behind the data."""
    look: dict[str, Any] = {"color": "#BBBBBB", "linewidth": 0.8, "zorder": 0}
    if x is not None:
        ax.axvline(x, **look)
    if y is not None:
        ax.axhline(y, **look)


def name_heights(ax: Axes, names: Iterable[object]) -> None:
    """Label the heights 0, 1, ... from the top down."""
    labels = [literal(name, 32) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def compress_tails(ax: Axes, which: str, values: np.ndarray) -> None:
    """Where standardised values run very far, keep an axis linear to 10 and make it logarithmic beyond."""
    decades = np.log10(max(np.abs(values).max(), 10) / 10)
    if decades < 0.4:
        return
    getattr(ax, f"set_{which}scale")("symlog", linthresh=10, linscale=max(decades / 2, 1))
    axis = getattr(ax, f"{which}axis")
    axis.get_major_locator().set_params(numticks=8)
    axis.set_major_formatter("{x:g}")
    axis.set_label_text(f"{axis.get_label_text()}, log beyond 10")
