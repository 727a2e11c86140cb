"""Checks of the arguments that distributions take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks

Size = int | Sequence[int] | None
Seed = int | np.random.SeedSequence | np.random.Generator | None


def numbers(name: str, value: Any) -> NDArray[np.float64]:
    """`value` as a float array, not copied if it is one. Masked entries become NaN."""
    try:
        if value is None or np.iscomplexobj(value):
            raise TypeError
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a real number or an array of them") from None
    if hasattr(value, "filled"):
        return np.where(value.mask, np.nan, array)
    return array if array.flags.aligned else array.copy()


def as_shape_tuple(size: Any) -> tuple[int, ...]:
    """`size` as the shape of an array."""
    return tuple(checks.count("size", length, 0) for length in (size if np.iterable(size) else [size]))


def random_generator(rng: Seed) -> np.random.Generator:
    """`rng` itself, or a new generator from that seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed of 0 or more or a NumPy Generator, not {rng!r}") from None
