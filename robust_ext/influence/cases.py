"""Case deletion, with names and row labels."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks
from robust_ext.deletion import delete_each, delete_group
from robust_ext.exceptions import RobustWarning
from robust_ext.influence.functions import Subject
from robust_ext.prose import as_text, name_rows, refit_line

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class CaseDeletion:
    """The posterior means without one copy of each row, or without a whole group of rows.

    What a deletion leaves unidentified is NaN, and is named in `unidentified`.
    """

    estimates: pd.DataFrame  # row by name
    shifts: pd.DataFrame  # their distance from the full posterior's means, in its sds
    errors: pd.DataFrame  # the Monte Carlo errors of `shifts`
    kl: pd.Series  # KL(full posterior || posterior without the row); infinite if that one is improper
    kl_error: pd.Series
    pareto_k: pd.Series  # NaN where the weights varied too little to need it
    refitted: pd.Series
    unidentified: dict[Any, list[Any]]
    group: pd.Index | None  # the rows deleted together, which the one line of each table is about

    def notes(self) -> list[str]:
        return [
            f"Deleting {name_rows([label]) if self.group is None else label} leaves "
            f"{checks.listing(names) or 'a coefficient'} unidentified."
            for label, names in list(self.unidentified.items())[:SHOWN]
        ]

    def __repr__(self) -> str:
        worst = np.argsort(-self.kl.to_numpy(), kind="stable")[:SHOWN]
        table = self.shifts.iloc[worst].copy()
        table.insert(0, "KL", self.kl.to_numpy()[worst], allow_duplicates=True)
        title = "Case deletion: shifts in posterior sds, largest divergence first"
        how = refit_line(self.refitted)
        if self.group is not None:
            how = "By a refit." if self.refitted.iloc[0] else "By reweighting."
        return "\n".join([title, as_text(table), how, *self.notes()])


def positions(index: pd.Index, rows: Any) -> np.ndarray:
    """The places of some row labels, or of the true entries of a mask."""
    import pandas as pd

    if not pd.api.types.is_list_like(rows) or (isinstance(index, pd.MultiIndex) and isinstance(rows, tuple)):
        rows = [rows]
    labels = list(rows)
    if not labels:
        raise ValueError("rows is empty")
    if all(isinstance(label, (bool, np.bool_)) for label in labels):
        if len(labels) != len(index) or (isinstance(rows, pd.Series) and not rows.index.equals(index)):
            raise ValueError(f"rows is a mask, so it must match the {len(index):,} rows of the model's index")
        if not any(labels):
            raise ValueError("rows is a mask that selects no row")
        return np.flatnonzero(labels)
    unknown = [label for label in labels if label not in index]
    if unknown:
        raise ValueError(f"rows takes labels from the model's index, which has no {name_rows(unknown)}")
    return np.unique(index.get_indexer_for(labels))


def case_deletion(subject: Subject, rows: Any) -> CaseDeletion:
    import pandas as pd

    index, group = subject.model.index, None
    if rows is None:
        effects = delete_each(subject.reweighter, subject.quantities).effects
    else:
        places = positions(index, rows)
        effects = delete_group(subject.reweighter, subject.quantities, places)
        group, index = index[places], pd.Index([name_rows(index[places])])
    improper = np.isnan(effects.log_ratios)
    result = CaseDeletion(
        subject.table(subject.estimates(effects.shifts), index),
        subject.table(effects.shifts, index),
        subject.table(effects.errors, index),
        subject.by_row(np.where(improper, np.inf, effects.divergences), "kl", index),
        subject.by_row(effects.divergence_errors, "error", index),
        subject.by_row(effects.pareto_k, "pareto_k", index),
        subject.by_row(effects.refitted, "refitted", index),
        {
            label: [name for name, lost in zip(subject.names, np.isnan(shifts), strict=True) if lost]
            for label, shifts in zip(index[improper], effects.shifts[improper], strict=True)
        },
        group,
    )
    if any(result.unidentified.values()):
        warnings.warn(" ".join(result.notes()), RobustWarning, stacklevel=3)
    return result
