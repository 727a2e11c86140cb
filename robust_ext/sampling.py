"""Runs one fit in the core."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robust_ext import checks, priors, runtime
from robust_ext._core.fit import SAMPLERS, Fit
from robust_ext._core.modes import Modes
from robust_ext._core.target import Target
from robust_ext._core.workers import Workers
from robust_ext.problem import Problem

Array = NDArray[np.float64]

METHODS = ("auto", *SAMPLERS)
MOST_CHAINS = 1024
MOST_NUMBERS = 500_000_000  # draws times parameters: 4 GB


@dataclass(frozen=True, eq=False)
class Sample:
    """Draws from a problem's posterior, and what the sampler learned on the way."""

    draws: Array
    """(chain, draw, parameter)."""
    statistics: Array
    """(parameter, 9), with the columns of `diagnostics.STATISTICS`."""
    log_evidence: float
    """Up to the constants of any improper priors, which cancel between refits."""
    log_evidence_error: float
    method: str
    acceptance: float
    pareto_k: float
    """Of the independence sampler's importance weights; NaN for the other samplers."""
    trouble: str
    """Why the draws fall short of what was asked; empty if they do not."""
    modes: Array
    """(mode, parameter): every mode found, negligible ones too, heaviest first."""
    mode_mass: Array
    mode_log_mass: Array
    """Laplace's approximation to the log evidence around each mode."""
    at_floor: bool
    """Whether the scale is pressed against the data's resolution."""


def check_options(size: int, ess: float, chains: int, draws: int | None, method: str) -> None:
    """Refuse options that make no sense, or that ask for more draws of `size` parameters than can be held."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method {method!r} is not known; {checks.suggestion(method, METHODS)}")
    if checks.count("chains", chains) > MOST_CHAINS:
        raise ValueError(f"chains must be at most {MOST_CHAINS:,}, not {chains:,}")
    wanted = checks.positive("ess", ess)
    name, total = ("ess", wanted) if draws is None else ("draws", chains * checks.count("draws", draws))
    if total * size > MOST_NUMBERS:
        raise ValueError(
            f"{name} is too large: {total:,.0f} draws of {size:,} parameters pass the limit of "
            f"{MOST_NUMBERS:,} numbers"
        )


def sample(
    problem: Problem,
    *,
    ess: float = 2000,
    chains: int = 4,
    draws: int | None = None,
    seed: runtime.Seed = None,
    threads: int | None = None,
    method: str = "auto",
    starts: ArrayLike | None = None,
    workers: Workers | None = None,
) -> Sample:
    """Sample until the bulk and tail ESS reach `ess`, or take `draws` from each chain.

    `starts` are more draws to search for modes from. `workers`, from `runtime.workers`, replaces `threads`.
    """
    check_options(problem.size, ess, chains, draws, method)
    if problem.size == 0:
        raise ValueError("the model has nothing to learn: it has no coefficients, and its scale is known")
    stream = np.random.SFC64(
        seed if isinstance(seed, np.random.SeedSequence) else runtime.seed_sequence(seed)
    )
    given = None if starts is None else checks.aligned(starts).reshape(-1, problem.size)

    def run(pool: Workers) -> Fit:
        target = problem.target(pool)
        _require_resolution(problem)
        fits, roots = checks.aligned(problem.survey.coefficients), checks.aligned(problem.survey.roots)
        search = Modes(target, fits, roots, given, _unimodal(problem, target))
        return Fit(search, stream, method, chains, ess, draws or 0)

    if workers is None:
        with runtime.workers(threads, "Sampling") as pool:
            fit = run(pool)
    else:
        fit = run(workers)
    if not fit.found:
        raise ValueError(
            "the posterior is zero or overflows wherever the search began: check that the priors, the scale "
            "and the family allow these data"
        )
    return Sample(
        draws=fit.draws,
        statistics=fit.statistics,
        log_evidence=fit.log_evidence,
        log_evidence_error=fit.log_evidence_error,
        method=fit.method,
        acceptance=fit.acceptance,
        pareto_k=fit.pareto_k,
        trouble=_trouble(fit, ess if draws is None else None, method),
        modes=fit.modes,
        mode_mass=fit.mode_mass,
        mode_log_mass=fit.mode_log_mass,
        at_floor=fit.at_floor and bool(problem.scale_floor.any()),
    )


def _require_resolution(problem: Problem) -> None:
    scale = problem.scale
    if isinstance(scale, priors.Prior) and not scale.proper and not problem.survey.resolution.all():
        raise ValueError(
            "the response is constant, so the posterior of its scale is improper: give scale a number, or a "
            "prior that vanishes at zero, such as LogNormal"
        )


def _unimodal(problem: Problem, target: Target) -> bool:
    """A log-concave likelihood has one mode, which a flat prior keeps. Any other can conflict with it."""
    if not target.generator.log_concave or problem.contamination is not None:
        return False
    if isinstance(problem.coefficient_prior, priors.MultivariateNormal):
        return False
    return all(prior.kernel[0] == "flat" for prior in problem.coefficient_prior)


def _trouble(fit: Fit, ess: float | None, method: str) -> str:
    if fit.unresolved:
        return (
            "the data lie so many scales from the fit that rounding error swamps the log posterior: "
            "learn the scale, or use a family with heavier tails"
        )
    if fit.converged:
        return ""
    facts = [
        f"the smallest ESS is {fit.least_ess:,.0f}" + ("" if ess is None else f" of the {ess:,.0f} asked for")
    ]
    if fit.worst_r_hat > 1.01:
        facts.append(
            f"R-hat is up to {fit.worst_r_hat:.2f}" if math.isfinite(fit.worst_r_hat) else "a chain is stuck"
        )
    modes = int((fit.mode_mass > 0.01).sum())
    if fit.uncovered:
        cause = f"the proposal misses part of the posterior (Pareto k is {fit.pareto_k:.2f})"
    elif modes > 1:
        cause = f"the chains move slowly between the posterior's modes, of which at least {modes} matter"
    else:
        cause = "the posterior is far from normal, as with few rows to each coefficient, or very heavy tails"
    remedy = "proper priors or lighter tails would help" if method == "auto" else 'try method="auto"'
    return f"{checks.listing(facts)}, because {cause}; {remedy}"
