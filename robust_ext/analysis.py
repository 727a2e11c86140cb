"""The main job: is the answer driven by outliers, which ones, and what should be reported instead?"""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import runtime
from robust_ext.comparison import Comparison, compare, labelled
from robust_ext.conclusions import shifts
from robust_ext.families import Family, Normal
from robust_ext.influence import sensitivity
from robust_ext.influence.functions import Subject, position
from robust_ext.influence.rows import describe_rows
from robust_ext.jsonable import plain, records
from robust_ext.model import EllipticalModel, repeatable_seed
from robust_ext.posterior import Posterior
from robust_ext.prose import as_text
from robust_ext.reweighting import Reweighter
from robust_ext.verdict import Verdict, decide
from robust_ext.wording import Wording

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 15
WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `analyze` found. Printing it gives the verdict in plain words, then the tables behind it."""

    status: str  # "adequate"; "stable": not normal, but the conclusions stand; or "changed"
    verdict: str  # paragraphs, the headline first
    notes: tuple[str, ...]
    outliers: pd.DataFrame  # by row label, worst first
    rows: pd.DataFrame  # the same columns for every row
    effects: pd.DataFrame  # the normal fit with and without the outliers
    posterior: Posterior  # the fit to report
    excluded: pd.Index  # the rows that it leaves out: none, unless no family resists the outliers
    normal: Posterior
    cleaned: Posterior | None  # normal errors, without the outliers
    comparison: Comparison
    seed: Any

    @property
    def robust_needed(self) -> bool:
        """Whether the data reject normal errors, whether or not a conclusion changes."""
        return self.status != "adequate"

    @property
    def headline(self) -> str:
        return self.verdict.partition("\n\n")[0]

    def sensitivity(self, name: str | None = None) -> pd.DataFrame:
        """Each family's sensitivity curve for one parameter, z by family; by default the first.

        The new row lies at the centre of the design, or for a slope one sd out along its column.
        """
        import pandas as pd

        model = self.normal.model
        problem, p = model.problem, model.problem.n_columns
        place = 0 if name is None else position(name, model.names)
        x, sds = sensitivity.centre_of(problem)
        response = 0
        if place < problem.blocks[0].stop:
            response, column = divmod(place, p)
            x[column] += sds[column]
        y, scales = sensitivity.fitted(problem, (self.cleaned or self.normal).sample.draws, x)
        table = np.tile(np.concatenate([x, y]), (len(sensitivity.GRID), 1))
        table[:, p + response] += sensitivity.GRID * scales[response]
        curves = {}
        for label, fit in self.comparison.posteriors.items():
            reweighter = Reweighter(fit.model.problem, fit.sample, seed=fit.seed)
            subject = Subject.read(fit.model, reweighter, fit.model.names[place])
            curves[label] = sensitivity.added_rows(subject, table)[0][:, 0]
        return pd.DataFrame(curves, pd.Index(table[:, p + response], name="z"))

    def to_dict(self) -> dict[str, Any]:
        """The report in JSON types. A number that is not finite becomes None."""
        model = self.posterior.model
        return {
            "robust_needed": self.robust_needed,
            "status": self.status,
            "verdict": self.verdict,
            "notes": list(self.notes),
            "model": model.description,
            "rows": len(self.rows),
            "family": repr(model.family),
            "excluded": plain(list(self.excluded)),
            "outliers": records(self.outliers, "row"),
            "effects": records(self.effects, "name"),
            "estimates": records(self.posterior.summary(), "name"),
            "criterion": self.comparison.criterion,
            "comparison": records(self.comparison.table, "family"),
            "seed": plain(self.seed),
        }

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page: the verdict, then the plots and tables behind it."""
        from robust_ext.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        texts = [*self.verdict.split("\n\n"), *(f"Note: {note}" for note in self.notes)]
        parts = [textwrap.fill(text, WIDTH, break_on_hyphens=False) for text in texts]
        if len(self.outliers):
            more = len(self.outliers) - SHOWN_ROWS
            table = as_text(self.outliers.head(SHOWN_ROWS)) + f"\n... and {more:,} more" * (more > 0)
            parts.append(f"Outliers, worst first\n{table}")
            parts.append(f"Normal errors, with and without them\n{as_text(self.effects)}")
        else:
            worst = np.argsort(self.rows["p_value"].to_numpy(), kind="stable")[:5]
            parts.append(f"The worst fitted rows\n{as_text(self.rows.iloc[worst].drop(columns='outlier'))}")
        parts.append(f"Families, on every row\n{self.comparison}")
        parts.append(f"The fit to report\n{self.posterior}")
        return "\n\n".join(parts)


def analyze(
    model: EllipticalModel | str,
    data: Any = None,
    *,
    families: Iterable[Family] | Mapping[str, Family] | None = None,
    criterion: str = "balanced",
    ess: float = 2000,
    seed: runtime.Seed = None,
    threads: int | None = None,
    **options: Any,
) -> Report:
    """Fit normal errors and robust families, find the outliers, and say what to report.

    `model` is an `EllipticalModel`, or a formula for `data`; other `options` then go to
    `EllipticalModel.from_formula`. `families` and `criterion` are those of `compare`; normal errors are
    always among them.
    """
    if isinstance(model, str):
        if data is None:
            raise TypeError("data must be given with a formula")
        model = EllipticalModel.from_formula(model, data, **options)
    elif not isinstance(model, EllipticalModel):
        raise TypeError(f"model must be a formula or an EllipticalModel, not {type(model).__name__}")
    elif data is not None or options:
        raise TypeError(f"{next(iter(options), 'data')} goes with a formula; a model already has its own")
    chosen = labelled(families, model.family)
    if not any(isinstance(family, Normal) for family in chosen.values()):
        chosen = {**labelled([Normal()], model.family), **chosen}
    seed = repeatable_seed(seed)
    comparison = compare(model, chosen, criterion, ess=ess, seed=seed, threads=threads)
    for label, reason in comparison.failures.items():
        if isinstance(chosen[label], Normal):
            raise ValueError(f"the model cannot be fitted with normal errors: {reason}")
    return _report(decide(model, comparison, ess, threads), comparison, seed)


def _report(verdict: Verdict, comparison: Comparison, seed: Any) -> Report:
    import pandas as pd

    model, screening, wording = verdict.normal.model, verdict.screening, Wording(verdict)
    draws = verdict.reported.sample.draws
    described = describe_rows(
        verdict.reported.model.problem, draws.reshape(-1, draws.shape[-1]), wording.weights > 0
    )
    normal = next(each for each in comparison.candidates.values() if each.posterior is verdict.normal)
    rows = pd.DataFrame(
        {
            "residual": screening.residuals,
            "p_value": screening.row_p_values,
            "leverage": screening.leverage,
            "weight": described["weight"],
            "probability": described["probability"],
            "influence": normal.deletion_shifts,
        },
        model.index,
    )
    before, after = verdict.before, verdict.after or verdict.before
    effects = pd.DataFrame(
        {
            "with_outliers": before.mean,
            "with_sd": before.sd,
            "without_outliers": after.mean,
            "without_sd": after.sd,
            "shift": shifts(before, after),
            "change": verdict.conclusions.changes(before, after),
        },
        wording.names,
    )
    return Report(
        verdict.status,
        "\n\n".join(wording.paragraphs()),
        tuple(wording.notes(normal.deletion_shifts)),
        rows.iloc[screening.outliers],
        rows.assign(outlier=np.isin(np.arange(len(rows)), screening.outliers)),
        effects if len(screening.outliers) else effects.iloc[:0],
        verdict.reported,
        wording.outliers if verdict.excludes else model.index[:0],
        verdict.normal,
        verdict.cleaned,
        comparison,
        seed,
    )
