"""Reads the `of=` argument: names of parameters, or any function of the draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks
from robust_ext.reweighting import Reweighter
from robust_ext.specification import Specification
from robust_ext.weighting import Quantities

if TYPE_CHECKING:
    import pandas as pd


class NamedDraws(np.ndarray):
    """A read-only (draws, parameters) array whose columns can also be taken by name."""

    names: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[(..., position(key, self.names)) if isinstance(key, str) else key]


def position(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(f"there is no parameter {name!r}; {checks.suggestion(name, names)}")
    return list(names).index(name)


@dataclass(frozen=True)
class Subject:
    """A fit, the quantities whose influence is asked for, and the labels to put on the answers."""

    model: Specification
    reweighter: Reweighter
    names: list[Any]
    quantities: Quantities

    @classmethod
    def read(cls, model: Specification, reweighter: Reweighter, of: Any) -> Subject:
        if of is None:
            return cls(model, reweighter, list(model.names), reweighter.quantities())
        parts = _parts(of, model.names)
        names: list[Any] = []

        def function(draws: np.ndarray) -> np.ndarray:
            view = draws.view(NamedDraws)
            view.names, view.flags.writeable = model.names, False
            columns = [item for name, part in parts for item in _columns(name, part(view), len(draws))]
            if not columns:
                raise ValueError("of gives no quantities")
            names[:] = [name for name, _ in columns]
            return np.column_stack([values for _, values in columns])

        return cls(model, reweighter, names, reweighter.quantities(function))

    def by_name(self, values: Any, name: str | None = None) -> pd.Series:
        import pandas as pd

        return pd.Series(values, self.names, name=name)

    def by_row(self, values: np.ndarray, name: str, index: Any = None) -> pd.Series:
        import pandas as pd

        return pd.Series(values, self.model.index if index is None else index, name=name)

    def table(self, values: np.ndarray, index: Any = None) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(values, self.model.index if index is None else index, self.names, copy=False)

    def estimates(self, shifts: np.ndarray) -> np.ndarray:
        return self.quantities.mean + shifts * self.quantities.sd


def _parts(of: Any, parameters: Sequence[str]) -> list[tuple[Any, Callable[[NamedDraws], Any]]]:
    if isinstance(of, str):
        place = position(of, parameters)
        return [(of, lambda draws: draws[:, place])]
    if callable(of):
        name = getattr(of, "__name__", "")
        return [(name if name.isidentifier() else "value", of)]
    if isinstance(of, Mapping):
        return [(name, part) for name, each in of.items() for _, part in _parts(each, parameters)]
    if isinstance(of, (list, tuple)):
        return [part for each in of for part in _parts(each, parameters)]
    raise TypeError(
        f"of must be a parameter's name, a function of the draws, or a list or dict of these, "
        f"not {type(of).__name__}"
    )


def _columns(name: Any, result: Any, draws: int) -> list[tuple[Any, np.ndarray]]:
    if isinstance(result, Mapping) or hasattr(result, "columns"):
        return [item for key in result for item in _columns(key, result[key], draws)]
    if isinstance(result, (list, tuple)) and len(result) != draws:
        return [item for i, each in enumerate(result) for item in _columns(f"{name}[{i}]", each, draws)]
    try:
        values = np.asarray(result, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"of must return numbers, but {name!r} gave {type(result).__name__}") from None
    if values.shape[:1] != (draws,) or values.ndim > 2:
        raise ValueError(
            f"of is given all the draws at once, one a row, and must return one value or one row for each: "
            f"{name!r} gave shape {values.shape} for {draws} draws"
        )
    if not np.isfinite(values).all():
        raise ValueError(f"of must be finite at every draw, those of refits too, but {name!r} is not")
    if values.ndim == 1:
        return [(name, values)]
    return [(f"{name}[{i}]", column) for i, column in enumerate(values.T)]
