"""What a batch returns."""

from __future__ import annotations

import bisect
import itertools
import operator
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import parameters, sampling
from robust_ext.batch.sources import Source
from robust_ext.batch.work import Block, Settings
from robust_ext.posterior import Posterior
from robust_ext.specification import as_index

if TYPE_CHECKING:
    import pandas as pd

_REASONS_SHOWN = 3


class Batch:
    """The results of many fits. `summary()` is their table, and `batch[label]` is one's Posterior.

    A fit's label is its position, or its key, column or group if the input had those.
    """

    def __init__(
        self, source: Source, labels: Any, label_name: str, settings: Settings, blocks: list[Block]
    ) -> None:
        self._source, self._settings, self._blocks = source, settings, blocks
        self._labels, self._label_name = labels, label_name

    def __len__(self) -> int:
        return self._blocks[-1].first + len(self._blocks[-1].names) if self._blocks else 0

    @cached_property
    def labels(self) -> pd.Index:
        """The fits' labels, in order."""
        index = as_index(self._labels, len(self))
        if index.nlevels == 1:
            return index.rename(self._label_name) if index.name is None else index
        return index.rename([name or f"{self._label_name}_{i}" for i, name in enumerate(index.names)])

    @cached_property
    def errors(self) -> dict[Any, str]:
        """Why each fit that failed did so, by label. These fits are not in the table."""
        return {self._label(place): why for block in self._blocks for place, why in block.errors.items()}

    @cached_property
    def unconverged(self) -> dict[Any, str]:
        """Why each fit that fell short of convergence did so, by label."""
        return {self._label(place): why for block in self._blocks for place, why in block.troubles.items()}

    def _label(self, position: int) -> Any:
        return position if self._labels is None else self.labels[position : position + 1].tolist()[0]

    def summary(self) -> pd.DataFrame:
        """A row for each parameter of each fit. Columns about a whole fit repeat on its rows."""
        import pandas as pd

        blocks, settings = self._blocks or [Block.empty(0, self._settings)], self._settings
        names = [each for block in blocks for each in block.names]
        sizes = np.fromiter(map(len, names), dtype=np.intp)
        converged = np.ones(len(self), dtype=bool)
        converged[[position for block in blocks for position in block.troubles]] = False

        columns: dict[str, Any] = {
            "parameter": np.fromiter(itertools.chain.from_iterable(names), dtype=object)
        }
        columns |= zip(settings.parameter_columns, np.concatenate([b.table for b in blocks]).T, strict=True)
        for name in settings.fit_columns:
            values = pd.Series([value for block in blocks for value in block.facts[name]])
            columns[name] = values.repeat(sizes[sizes > 0]).array
        columns["converged"] = converged.repeat(sizes)
        keys = self.labels.repeat(sizes).to_frame(index=False)
        keys.columns = parameters.distinct(map(str, keys.columns), columns, "label")
        return pd.concat([keys, pd.DataFrame(columns)], axis=1)

    def at(self, position: int) -> Posterior:
        """The Posterior at a position. If its draws were not kept, the fit is repeated from its seed."""
        if not -len(self) <= operator.index(position) < len(self):
            raise IndexError(f"position {position} is outside this batch of {len(self):,} fits")
        position = int(position) % len(self)
        block = self._block(position)
        if position in block.errors:
            raise ValueError(f"fit {self._label(position)!r} failed: {block.errors[position]}")
        model = self._source.cut(position, position + 1).model(0)
        seed, options = self._settings.seed(position), dict(self._settings.options)
        sample = block.samples.get(position) or sampling.sample(model.problem, seed=seed, **options)
        return Posterior(model, sample, seed, options)

    def _block(self, position: int) -> Block:
        return self._blocks[bisect.bisect(self._blocks, position, key=lambda block: block.first) - 1]

    def __getitem__(self, key: Any) -> Posterior:
        """By label. An integer is a position, unless the labels are themselves numbers."""
        if not isinstance(key, Hashable) or isinstance(key, slice):
            raise TypeError(f"a batch is indexed by one label or position, not {type(key).__name__}")
        if isinstance(key, (int, np.integer)) and (self._labels is None or not self._has_numeric_labels):
            return self.at(int(key))
        position = self.labels.get_loc(key) if key in self.labels else None
        if not isinstance(position, (int, np.integer)):
            raise KeyError(f"no single fit is labelled {key!r}; see .labels, or use .at(position)")
        return self.at(int(position))

    @cached_property
    def _has_numeric_labels(self) -> bool:
        return any(isinstance(label, (int, float, np.number)) for label in self.labels)

    def __iter__(self) -> Iterator[Posterior | None]:
        """Each Posterior in order, with None for a fit that failed."""
        for position in range(len(self)):
            yield None if position in self._block(position).errors else self.at(position)

    def __repr__(self) -> str:
        failed = sum(len(block.errors) for block in self._blocks)
        short = sum(len(block.troubles) for block in self._blocks)
        lines = [f"{len(self):,} fit{'s' * (len(self) != 1)}: {failed:,} failed, {short:,} did not converge"]
        for field in ("errors", "troubles"):
            reasons = (item for block in self._blocks for item in getattr(block, field).items())
            lines += [
                f"  {self._label(place)}: {why}" for place, why in itertools.islice(reasons, _REASONS_SHOWN)
            ]
        return "\n".join(lines)
