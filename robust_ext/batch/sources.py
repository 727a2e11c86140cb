"""Where a batch's models come from. Each is made only when its turn comes, and is not kept."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from robust_ext import frames, limits, observations
from robust_ext.model import EllipticalModel
from robust_ext.observations import Floats, Observations


class Chunk(Protocol):
    """Consecutive models, holding only their own data, so that they can be sent to another process."""

    def __len__(self) -> int: ...
    def model(self, place: int) -> EllipticalModel: ...
    def cut(self, first: int, stop: int) -> Chunk: ...


class Source(Protocol):
    """All of a batch's models. A run cuts them off in order; a cut past the end is short."""

    @property
    def size(self) -> int | None: ...
    def cut(self, first: int, stop: int) -> Chunk: ...


@dataclass(frozen=True)
class Models:
    """Models, or functions that make them."""

    items: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.items)

    def __len__(self) -> int:
        return self.size

    def cut(self, first: int, stop: int) -> Models:
        return Models(self.items[first:stop])

    def model(self, place: int) -> EllipticalModel:
        item = self.items[place]
        model = item() if callable(item) else item
        if not isinstance(model, EllipticalModel):
            raise TypeError(
                f"expected an EllipticalModel or a function that makes one, not {type(model).__name__}"
            )
        return model


class Stream:
    """Models that are read once from an iterable, and let go."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.size = len(items) if isinstance(items, Sized) else None
        self._items, self._read = iter(items), 0

    def cut(self, first: int, stop: int) -> Models:
        if first < self._read:
            raise ValueError(
                "this batch kept neither its draws nor its models, which came from an iterator; "
                "pass a list, or keep_draws=True"
            )
        models = Models(tuple(itertools.islice(self._items, stop - first)))
        self._read += len(models)
        return models


@dataclass(frozen=True)
class Responses:
    """Many responses to one design."""

    shared: Observations
    """With a response of zeros."""
    values: Floats
    """(response, row)."""
    extras: Mapping[str, Floats]
    """The weights, relative scales or offsets that differ between responses, shaped as `values`."""
    names: Any
    assumptions: tuple[Any, Any, Any]
    """The family, the prior and the scale."""
    drop_missing: bool

    @property
    def size(self) -> int:
        return len(self.values)

    def __len__(self) -> int:
        return self.size

    def cut(self, first: int, stop: int) -> Responses:
        return replace(
            self,
            values=self.values[first:stop],
            extras={name: values[first:stop] for name, values in self.extras.items()},
            names=None if self.names is None else self.names[first:stop],
        )

    def model(self, place: int) -> EllipticalModel:
        shared, y = self.shared, self.values[place]
        layout, labels, dropped = shared.layout, shared.labels, ()
        if self.names is not None:
            layout = replace(layout, response_names=(str(self.names[place]),))
        table = shared.table.copy()
        table[:, -1] = y
        extras = {name: getattr(shared, name) for name in ("weights", "relative_scale", "offset")}
        extras |= {name: values[place] for name, values in self.extras.items()}
        rows = None
        if self.drop_missing and (missing := np.isnan(y)).any():
            rows = np.flatnonzero(~missing)
            if not len(rows):
                raise ValueError(f"{layout.response_names[0]} has no values")
            every = np.arange(len(y)) if labels is None else labels
            table, labels, dropped = table[rows], every[rows], every[missing]
        observations.require_finite(table[:, -1:], layout.response_names, labels)
        checked = {
            name: observations.row_values(name, values, len(y), 1, shared.labels, rows)
            for name, values in extras.items()
        }
        return EllipticalModel.from_observations(
            Observations(layout, table, labels, dropped, **checked), *self.assumptions
        )


def read_responses(
    Y: Any,
    X: Any,
    intercept: bool,
    extras: Mapping[str, Any],
    missing: str,
    assumptions: tuple[Any, Any, Any],
) -> Responses:
    """Check and copy the arguments of `fit_responses`."""
    labels = frames.shared_labels({"Y": Y, "X": X, **extras})
    responses = observations.Block(Y, "Y", labels)
    n, m = responses.shape
    if not 0 < n * m <= limits.MOST_CELLS:
        raise ValueError(f"Y must hold 1 to {limits.MOST_CELLS:,} numbers, not {n:,} rows of {m:,}")
    if X is not None and (rows := observations.Block(X, "X", labels).shape[0]) != n:
        raise ValueError(f"Y must have one column for each response, and X's {rows:,} rows, not {n:,}")

    def by_response(block: observations.Block) -> Floats:
        values = np.empty((m, n))
        block.write(values.T)
        return values

    tables = {name: value for name, value in extras.items() if frames.is_frame(value) or np.ndim(value) == 2}
    blocks = {name: observations.Block(value, name, labels) for name, value in tables.items()}
    own = {name: block for name, block in blocks.items() if block.shape == (n, m)}
    for name, block in own.items():
        if block.names and responses.names and list(block.names) != list(responses.names):
            raise ValueError(f"{name} and Y must have the same columns in the same order")
    common = {name: None if name in own else value for name, value in extras.items()}
    shared = replace(observations.from_arrays(np.zeros(n), X, intercept, common), labels=labels)
    names = Y.columns if frames.is_from("pandas", Y, "DataFrame") else responses.names
    return Responses(
        shared,
        by_response(responses),
        {name: by_response(block) for name, block in own.items()},
        names,
        assumptions,
        observations.missing_rule(missing) == "drop",
    )
