"""Decides whether normal errors will do, what the outliers change, and which fit to report."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robust_ext import runtime
from robust_ext.comparison import Comparison
from robust_ext.conclusions import Conclusions, Estimates, shifts
from robust_ext.families import Normal
from robust_ext.model import EllipticalModel
from robust_ext.posterior import Posterior
from robust_ext.problem import Problem
from robust_ext.sampling import sample
from robust_ext.screening import Screening, screen
from robust_ext.subsets import weights_without

MISFIT = 3.0  # standard errors by which normal errors must predict worse, when no row stands out
TORN = 2.5  # a fit that the outliers widen this much is wavering between following and rejecting them


@dataclass(frozen=True)
class Assessment:
    """The verdict in numbers alone."""

    status: str  # "adequate", "stable" or "changed"
    outliers: np.ndarray  # positions, worst first
    p_value: float
    shift: float  # the largest move of a conclusion when they are left out, in posterior sds

    @property
    def robust_needed(self) -> bool:
        return self.status != "adequate"


def assess(
    problem: Problem, *, seed: runtime.Seed = None, ess: float = 1000, threads: int | None = 1
) -> Assessment:
    """The verdict without a comparison of families: no fit on clean data, and two normal fits otherwise."""
    found = screen(problem)
    if not len(found.outliers):
        return Assessment("adequate", found.outliers, found.p_value, 0.0)
    conclusions, seed = Conclusions(problem), runtime.seed_sequence(seed)
    before, after = (
        conclusions.estimate(
            sample(problem.refit(family=Normal(), weights=weights), ess=ess, seed=seed, threads=threads)
        )
        for weights in (problem.weights, weights_without(problem, found.outliers))
    )
    status = "changed" if any(conclusions.changes(before, after)) else "stable"
    return Assessment(status, found.outliers, found.p_value, float(np.abs(shifts(before, after)).max()))


@dataclass(frozen=True, eq=False)
class Verdict:
    """`before` is the normal fit to every row; `after`, that without the outliers, or else a robust fit."""

    screening: Screening
    conclusions: Conclusions
    normal: Posterior
    reported: Posterior
    label: str  # of the reported fit's family
    before: Estimates
    after: Estimates | None = None
    cleaned: Posterior | None = None
    excludes: bool = False  # whether the reported fit leaves the outliers out

    @property
    def changes(self) -> np.ndarray:
        return np.array([], str) if self.after is None else self.conclusions.changes(self.before, self.after)

    @property
    def status(self) -> str:
        return "adequate" if self.after is None else "changed" if any(self.changes) else "stable"


def decide(model: EllipticalModel, comparison: Comparison, ess: float, threads: int | None) -> Verdict:
    """`comparison` must hold a fit with normal errors."""
    fits = {label: comparison.candidates[label].posterior for label in comparison.ranking}
    normal_label = next(label for label, fit in fits.items() if isinstance(fit.model.family, Normal))
    normal = fits[normal_label]
    robust = {label: fit for label, fit in fits.items() if not isinstance(fit.model.family, Normal)}
    found, conclusions = screen(model.problem), Conclusions(model.problem)
    before = conclusions.estimate(normal.sample)
    if not len(found.outliers):
        # On rounded data heavy tails can win by piling their mass on the ties, which shows nothing.
        for label, fit in robust.items() if not model.problem.survey.exact.any() else ():
            gain, se = comparison.gain(label, normal_label)
            if gain > MISFIT * max(se, MISFIT) and not fit.sample.at_floor:
                return Verdict(
                    found, conclusions, normal, fit, label, before, conclusions.estimate(fit.sample)
                )
        return Verdict(found, conclusions, normal, normal, normal_label, before)

    def without_outliers(fit: Posterior) -> Posterior:
        return (
            model.with_family(fit.model.family)
            .without(found.outliers)
            .fit(ess, seed=fit.seed, threads=threads)
        )

    cleaned = without_outliers(normal)
    after = conclusions.estimate(cleaned.sample)

    def verdict(label: str, fit: Posterior, excludes: bool = False) -> Verdict:
        return Verdict(found, conclusions, normal, fit, label, before, after, cleaned, excludes)

    robust = {
        label: fit
        for label, fit in robust.items()
        if fit.converged and fit.sample.at_floor <= cleaned.sample.at_floor
    }
    if not any(conclusions.changes(before, after)):
        return verdict(*next(iter(robust.items()), (normal_label, normal)))
    harm = np.abs(shifts(before, after)).max()
    own = {label: conclusions.estimate(fit.sample) for label, fit in robust.items()}
    for allowance in (0.0, harm):
        for label, fit in robust.items():
            if _agree(own[label], after, allowance):
                return verdict(label, fit)
    for label, fit in robust.items():
        # No line divides a tail from the rest, so no fit without it is the right one to agree with.
        if found.diffuse and _stays_away(fit, cleaned, found.outliers):
            return verdict(label, fit)
    # The families may differ on the other rows too, so the fair test is against the same family.
    fallback = None
    for label, fit in robust.items():
        same = without_outliers(fit)
        reference = conclusions.estimate(same.sample)
        if _agree(own[label], reference, harm):
            return verdict(label, fit)
        if fallback is None:
            fallback = (normal_label, cleaned) if _agree(reference, after, 0.0) else (label, same)
    return verdict(*(fallback or (normal_label, cleaned)), excludes=True)


def _stays_away(fit: Posterior, cleaned: Posterior, rows: np.ndarray) -> bool:
    """Whether nearly all the outliers are over half as far from `fit` as from the fit without them."""
    problem = cleaned.model.problem
    points = np.tile(np.median(cleaned.draws, axis=(0, 1)), (2, 1))
    points[1, problem.blocks[0]] = fit.draws[..., problem.blocks[0]].mean(axis=(0, 1))
    before, after = np.abs(problem.distances(points, rows))
    return bool(np.mean(after > before / 2) > 0.9)


def _agree(own: Estimates, reference: Estimates, harm: float) -> bool:
    """Within one sd; or nearer by far than the `harm` done to the normal fit, and inside the interval."""
    moved = np.abs(shifts(own, reference))
    covered = (own.lower < reference.mean) & (reference.mean < own.upper) & (moved < harm / 2)
    return bool((((moved < 1) | covered) & (own.sd < TORN * reference.sd)).all())
