"""Three small, classic tables with outliers. Rows are labelled from 1, as the literature counts them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from robust_ext import checks

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["darwin", "newcomb", "path", "stackloss"]

NAMES = ("darwin", "newcomb", "stackloss")


def path(name: str) -> Path:
    """The CSV file that holds the table called `name`."""
    if name not in NAMES:
        raise ValueError(f"there is no table called {name!r}; {checks.suggestion(name, NAMES)}")
    return Path(__file__).with_name(f"{name}.csv")


def _read(name: str) -> pd.DataFrame:
    import pandas as pd

    table = pd.read_csv(path(name))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def stackloss() -> pd.DataFrame:
    """21 days at a plant that oxidises ammonia (Brownlee 1965).

    The response is `stack_loss`; the predictors are `Air_Flow`, `Water_Temp` and `Acid_Conc`.
    """
    return _read("stackloss")


def newcomb() -> pd.DataFrame:
    """66 passage times of light, as `time` in nanoseconds past 24,800 (Newcomb 1882; Stigler 1977)."""
    return _read("newcomb")


def darwin() -> pd.DataFrame:
    """15 pairs of cross- and self-fertilised plants (Darwin 1876).

    `difference` is that of their heights, in eighths of an inch.
    """
    return _read("darwin")
