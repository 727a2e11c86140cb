"""Checks of single arguments, with messages that name them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def number(name: str, value: Any, *, infinite: bool = False) -> float:
    """`value` as a float that is not NaN, and is finite unless `infinite`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    result = float(value)
    if math.isnan(result) or (math.isinf(result) and not infinite):
        raise ValueError(f"{name} must be a finite number, not {result}")
    return result


def positive(name: str, value: Any) -> float:
    """`value` as a finite float above zero."""
    result = number(name, value)
    if result <= 0:
        raise ValueError(f"{name} must be positive, not {result:g}")
    return result


def probability(name: str, value: Any) -> float:
    """`value` as a float strictly between 0 and 1."""
    result = number(name, value)
    if not 0 < result < 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {result:g}")
    return result


def count(name: str, value: Any, least: int = 1) -> int:
    """`value` as an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def finite_array(name: str, value: Any) -> NDArray[np.float64]:
    """A read-only float copy of a small array."""
    try:
        result = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of numbers") from None
    if not np.isfinite(result).all():
        raise ValueError(f"{name} must hold only finite numbers")
    result.flags.writeable = False
    return result


def positive_definite(name: str, value: Any) -> NDArray[np.float64]:
    """A read-only copy of a symmetric, positive definite matrix."""
    matrix = np.atleast_2d(finite_array(name, value))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"{name} must be a square matrix, not an array of shape {matrix.shape}")
    if (matrix.diagonal() <= 0).any():
        raise ValueError(f"{name} must be positive definite")
    # Judged on the correlations, so that the units of the rows do not matter.
    spread = np.sqrt(matrix.diagonal())
    correlation = matrix / spread / spread[:, None]
    if np.abs(correlation - correlation.T).max() > 1e-8:
        raise ValueError(f"{name} must be symmetric")
    try:
        np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite") from None
    return finite_array(name, matrix / 2 + matrix.T / 2)


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Items as prose: "a, b and c", cut short after `most` of them."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else a list of them."""
    names = list(known)
    folded = {str(item).casefold(): item for item in names}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if close:
        return f"did you mean {folded[close[0]]!r}?"
    return f"the choices are {listing(map(repr, names), 12)}" if names else "there are none"


def aligned(values: Any) -> Any:
    """`values` as the core reads them: contiguous floats at an aligned address, which an array unpickled
    from a network buffer may lack. None stays None."""
    if values is None:
        return None
    array = np.ascontiguousarray(values, dtype=float)
    return array if array.flags.aligned else array.copy()
