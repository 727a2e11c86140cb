"""A family from the user's own generator."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from robust_ext._core.generator import Generator
from robust_ext.families.base import CoreShapes
from robust_ext.families.family import Family
from robust_ext.families.shapes import Tail
from robust_ext.families.tabulation import Table, tabulate


class Custom(Family):
    """The family of `log_generator(u)`, where u is half the squared standardised distance.

    The function needs no constant, may take arrays or only single numbers, and must be finite at 0.
    It is tabulated here and never called again, so the family runs, saves and pickles without it.
    """

    name: str
    _table: Table

    def __init__(
        self, log_generator: Callable[[Any], Any], name: str | None = None, *, unit_variance: bool = False
    ) -> None:
        if not callable(log_generator):
            raise TypeError(f"log_generator must be a function of u, not {type(log_generator).__name__}")
        if name is None:
            name = getattr(log_generator, "__name__", "log_generator").strip("<>")
        self._adopt(tabulate(log_generator), name, unit_variance)

    def _adopt(self, table: Table, name: str, unit_variance: bool) -> None:
        vars(self).update(_table=table, name=str(name))
        self._define({}, unit_variance)
        self.generator(1)  # refuses at once what is not integrable

    def _build(self, dim: int, shapes: CoreShapes) -> Generator:
        return self._table.generator(dim)

    def _log_generator_at_zero(self, dim: int) -> float:
        return float(self._table.coefficients[0, 0])

    def _tail(self, dim: int, *shapes: float) -> Tail:
        _, _, slope, power = self._table
        if slope is None:
            return Tail.of_power(math.inf)
        # Rounded, so that a whole exponent is not missed by the table's last digits.
        return (
            Tail.of_power(round(power, 6)) if power else Tail("redescending", max(round(-slope - dim, 9), 0))
        )

    def to_dict(self) -> dict[str, Any]:
        """A description in JSON types, table included, which `from_dict` turns back into the family."""
        table = {name: np.asarray(value).tolist() for name, value in self._table._asdict().items()}
        return super().to_dict() | {"name": self.name} | table

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        edges, coefficients, slope, power = (arguments[name] for name in Table._fields)
        table = Table(np.array(edges, dtype=float), np.array(coefficients, dtype=float), slope, power)
        family = cls.__new__(cls)
        family._adopt(table, arguments["name"], arguments.get("unit_variance", False))
        return family

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        edges, coefficients, slope, power = self._table
        digest = hashlib.sha256(edges.tobytes() + coefficients.tobytes()).digest()
        return type(self), digest, slope, power, self.unit_variance

    def _shown(self) -> list[str]:
        return [self.name]
