"""Fits one model with several error families, and chooses among them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks, loo, parameters, runtime
from robust_ext.conclusions import Conclusions
from robust_ext.deletion import delete_each
from robust_ext.diagnostics import STATISTICS
from robust_ext.efficiency import efficiency, typical_member
from robust_ext.families import Family, LogPareto, Normal, StudentT
from robust_ext.influence.contamination import derivative, scaled
from robust_ext.model import EllipticalModel, repeatable_seed
from robust_ext.posterior import Posterior
from robust_ext.prose import as_text, name_rows
from robust_ext.reweighting import Reweighter
from robust_ext.subsets import frequencies

if TYPE_CHECKING:
    import pandas as pd

CRITERIA = {
    "balanced": "the least influenced of those that predict about as well as the best",
    "influence": "the smallest LI*",
    "loo": "the best leave-one-out prediction",
    "evidence": "the largest evidence",
}
DEFAULT_FAMILIES = (Normal(), StudentT(), StudentT(4), LogPareto())
TIED_ELPD = 1.0  # the standard error of a difference is too small to trust when the difference is


@dataclass(frozen=True, eq=False)
class Candidate:
    """One family's fit and its measures, which are NaN if the fit has not converged."""

    posterior: Posterior
    log_relative: float  # the largest LI* of a coefficient
    log_standardized: float
    log_error: float
    elpd: np.ndarray  # (n,) each row's leave-one-out term
    elpd_error: float
    deletion_shifts: np.ndarray  # (n,) the largest move of a conclusion without the row, in posterior sds
    efficiency: float
    refits: int

    @classmethod
    def measure(cls, posterior: Posterior, threads: int | None) -> Candidate:
        problem = posterior.model.problem
        reweighter = Reweighter(problem, posterior.sample, seed=posterior.seed, threads=threads, rough=True)
        member = typical_member(problem, reweighter.draws)
        efficient = efficiency(member, problem.n_responses, not isinstance(problem.scale, np.ndarray))
        if not posterior.converged:  # reweighting cannot be trusted, and each refit would fail as slowly
            blank = np.full(len(problem.table), np.nan)
            return cls(posterior, np.nan, np.nan, np.nan, blank, np.nan, blank, efficient, 0)
        conclusions = Conclusions(problem)
        size, coefficients = len(conclusions.places), problem.blocks[0].stop
        # LI* is the paper's, so it needs the plain intercepts too.
        plain = np.flatnonzero(~conclusions.signed[:coefficients])
        both = reweighter.quantities(lambda draws: np.column_stack([conclusions(draws), draws[:, plain]]))
        found = derivative(reweighter, both, every_row=False)
        relative = found.log_relative(both)
        relative[plain] = relative[size:]
        worst = int(np.argmax(found.log_size()[:size]))
        deleted = delete_each(reweighter, reweighter.quantities(conclusions))
        left_out = loo.from_deletions(posterior.model, deleted)
        return cls(
            posterior,
            float(relative[: coefficients or size].max()),
            float(found.log_size()[worst]),
            float(np.log(max(found.error[worst], np.finfo(float).tiny)) + found.log_unit),
            left_out.pointwise.to_numpy(),
            left_out.error,
            np.fmax.reduce(np.abs(deleted.effects.shifts), axis=1),
            efficient,
            int(np.count_nonzero(found.effects.refitted) + np.count_nonzero(deleted.effects.refitted)),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The families side by side. `ranking` lists their labels, the chosen one first.

    The evidence is in the table only if every prior is proper. `failures` gives the reason for each
    family that these data could not be fitted with.
    """

    table: pd.DataFrame
    estimates: pd.DataFrame  # posterior means, family by coefficient
    sds: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    criterion: str
    ranking: tuple[str, ...]
    candidates: dict[str, Candidate]
    failures: dict[str, str]

    @property
    def best_label(self) -> str:
        return self.ranking[0]

    @property
    def best(self) -> Posterior:
        """The chosen fit; its family is `best.model.family`."""
        return self.candidates[self.best_label].posterior

    @property
    def posteriors(self) -> dict[str, Posterior]:
        return {label: candidate.posterior for label, candidate in self.candidates.items()}

    def overview(self) -> pd.DataFrame:
        """The main columns of `table`, under short names."""
        short = {"relative_influence": "LI*", "standardized_influence": "LI/sd", "elpd_diff_se": "se"}
        shown = [*list(short)[:2], "elpd_diff", "elpd_diff_se", "log_evidence", "efficiency_loss"]
        table = self.table[["pull", *(name for name in shown if name in self.table)]].rename(columns=short)
        return table.rename_axis(None)

    def gain(self, label: str, over: str) -> tuple[float, float]:
        """How much better one family predicts than another, in elpd, and the standard error of that."""
        first, second = (self.candidates[each].elpd for each in (label, over))
        return loo.total(first - second, frequencies(self.best.model.problem))

    def __repr__(self) -> str:
        lines = [as_text(self.overview()), f"Chosen: {self.best_label}, {CRITERIA[self.criterion]}."]
        lines += [f"{label} could not be fitted: {reason}" for label, reason in self.failures.items()]
        lines += [f"{label} did not converge." for label, fit in self.posteriors.items() if not fit.converged]
        unpredictable = self.best.model.index[np.isnan(self.candidates[self.best_label].elpd)]
        if 0 < len(unpredictable) < len(self.best.model.index):
            lines.append(f"The elpd leaves out {name_rows(unpredictable)}, which the others cannot predict.")
        return "\n".join([*lines, "", "Posterior means", as_text(self.estimates.rename_axis(None).T)])


def labelled(families: Iterable[Family] | Mapping[str, Family] | None, own: Family) -> dict[str, Family]:
    """The families by label, each once. By default a standard set, and the model's `own`."""
    if families is None:
        families = (*DEFAULT_FAMILIES, own)
    if isinstance(families, Family):
        families = [families]
    if isinstance(families, str) or not isinstance(families, Iterable):
        raise TypeError(f"families must be a list or dict of error families, not {families!r}")
    members = list(families.values() if isinstance(families, Mapping) else families)
    for member in members:
        if not isinstance(member, Family):
            raise TypeError(f"families must hold error families such as StudentT(4), not {member!r}")
    if not members:
        raise ValueError("families is empty")
    if isinstance(families, Mapping):
        return {str(label): member for label, member in families.items()}
    members = list(dict.fromkeys(members))
    return dict(zip(parameters.distinct(map(repr, members), (), "again"), members, strict=True))


def compare(
    model: EllipticalModel,
    families: Iterable[Family] | Mapping[str, Family] | None = None,
    criterion: str = "balanced",
    *,
    ess: float = 2000,
    seed: runtime.Seed = None,
    threads: int | None = None,
) -> Comparison:
    """Fit `model` with each of `families`, a list or a dict by label, and choose one.

    "balanced" takes the smallest standardised local influence among the families that leave-one-out
    prediction cannot tell from the best. "influence" is the paper's rule, the smallest LI*. "loo" takes
    the best prediction, and "evidence" the largest marginal likelihood, which needs proper priors.
    """
    if not isinstance(model, EllipticalModel):
        raise TypeError(f"model must be an EllipticalModel, not {type(model).__name__}")
    if not isinstance(criterion, str) or criterion not in CRITERIA:
        raise ValueError(f"criterion cannot be {criterion!r}; {checks.suggestion(criterion, CRITERIA)}")
    models = {label: model.with_family(family) for label, family in labelled(families, model.family).items()}
    proper = all(each.proper for each in models.values())
    if criterion == "evidence" and not proper:
        raise ValueError(
            "criterion='evidence' needs proper priors, since an improper one leaves Bayes factors undefined: "
            "give the model prior= and scale=, or use criterion='loo'"
        )
    seed = repeatable_seed(seed)
    candidates: dict[str, Candidate] = {}
    failures: dict[str, str] = {}
    with runtime.progress(2 * len(models), "Comparing families") as bar:
        for label, each in models.items():
            try:
                posterior = each.fit(ess, seed=seed, threads=threads)
            except ValueError as error:
                if len(failures) == len(models) - 1:
                    raise
                failures[label] = str(error)
                continue
            bar.update()
            candidates[label] = Candidate.measure(posterior, threads)
            bar.update()
    return _tabulate(model, candidates, failures, criterion, proper)


def _tabulate(
    model: EllipticalModel,
    candidates: dict[str, Candidate],
    failures: dict[str, str],
    criterion: str,
    proper: bool,
) -> Comparison:
    import pandas as pd

    def column(read: Any) -> np.ndarray:
        return np.array([read(candidate) for candidate in candidates.values()])

    labels, k = pd.Index(list(candidates), name="family"), model.problem.n_responses
    pointwise = column(lambda each: each.elpd)
    measured = ~np.isnan(pointwise).all(axis=1)
    pointwise[:, np.isnan(pointwise[measured]).any(axis=0)] = np.nan  # all are scored on the same rows
    weights = frequencies(model.problem)
    elpd = np.array([loo.total(values, weights)[0] for values in pointwise])
    leader = pointwise[np.argmax(np.nan_to_num(elpd, nan=-np.inf))]
    difference, difference_se = np.array([loo.total(values - leader, weights) for values in pointwise]).T
    relative, standardized = (
        column(lambda each: each.log_relative),
        column(lambda each: each.log_standardized),
    )
    evidence = column(lambda each: each.posterior.sample.log_evidence)
    table = {
        "pull": column(lambda each: each.posterior.model.family.tail_in(k).psi),
        "relative_influence": scaled(np.ones(1), relative),
        "standardized_influence": scaled(np.ones(1), standardized),
        "influence_error": scaled(np.ones(1), column(lambda each: each.log_error)),
        "elpd": elpd,
        "elpd_error": column(lambda each: each.elpd_error),
        "elpd_diff": difference,
        "elpd_diff_se": difference_se,
    }
    if proper:
        table["log_evidence"] = evidence
        table["log_evidence_error"] = column(lambda each: each.posterior.sample.log_evidence_error)
    table["efficiency_loss"] = np.round(1 - column(lambda each: each.efficiency), 4) + 0.0
    table["refits"] = column(lambda each: each.refits)

    behind = -difference > np.maximum(2 * difference_se, TIED_ELPD)
    keys = {
        "balanced": [np.where(behind, -difference, standardized), behind],
        "influence": [relative],
        "loo": [-difference],
        "evidence": [-evidence],
    }[criterion]
    order = np.lexsort([*keys, column(lambda each: bool(each.posterior.sample.trouble))])

    names = list(model.coefficient_names or model.scale_names)
    statistics = column(lambda each: each.posterior.sample.statistics[: len(names)])
    means, sds, lower, upper = (
        pd.DataFrame(statistics[:, :, STATISTICS.index(name)], labels, names)
        for name in ("mean", "sd", "lower", "upper")
    )
    taken = [*table, "log_evidence"]
    table |= dict(zip(parameters.distinct(names, taken, "coefficient"), means.to_numpy().T, strict=True))
    return Comparison(
        pd.DataFrame(table, labels),
        means,
        sds,
        lower,
        upper,
        criterion,
        tuple(labels[order]),
        candidates,
        failures,
    )
