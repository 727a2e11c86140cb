"""What a change to the model does to the posterior: by reweighting where that is safe, else by a refit.

Every measure of influence goes through `Reweighter`. Weights that barely vary are accepted at once. The
others must pass three tests: their Pareto k (Vehtari et al. 2024), their Monte Carlo error, and that they
do not revive a mode which the draws have not visited.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from robust_ext import checks, limits, runtime
from robust_ext._core.pareto import tail_shape
from robust_ext._core.reweight import Sweep
from robust_ext._core.workers import Workers
from robust_ext.changes import RowChanges
from robust_ext.diagnostics import STATISTICS
from robust_ext.exceptions import ConvergenceWarning, RobustWarning
from robust_ext.problem import Problem
from robust_ext.sampling import Sample, sample
from robust_ext.weighting import Effects, Function, Quantities, Thinning, Weighted, mean_error

Tally = Callable[[np.ndarray, Weighted, np.ndarray], None]  # rows, their weights, which are accepted
Review = Callable[[np.ndarray, Problem, Sample], None]  # rows, their changed problem, its fit

REFITS = ("auto", "always", "never")
CALM_VARIANCE = 0.1  # of weights with mean 1
CAUTIOUS_CELLS = 5_000
SHARED_CELLS = 100_000  # a refit of a smaller table has little use for threads, so several run at once
LEAST_ESS = 1500
VISITED = 100  # a mode with as many draws shows in the weights' variance
REVIVED = 0.01  # the shift, in posterior sds, that an unvisited mode may cause
THINNING_FROM, THINNED_DRAWS, THINNED_PER_PARAMETER = 1_500_000, 160, 5
MOST_THINNED_FROM = 2500  # a fit with a larger ESS keeps more draws, in proportion
LENGTHENED_CELLS, MOST_LENGTHENING = 100_000, 30
WHOLE_STREAM = 0


class Standard(NamedTuple):
    """The most that accepted weights may show."""

    variance: float
    pareto_k: float
    error: float  # in units of the fit's own Monte Carlo error: 2.2 is 0.05 posterior sd at the defaults


# Past k = 0.5 the weights have no variance, and errors are understated. An estimate of k is good only to
# about 0.1, so where refits cost next to nothing a margin is kept. A sum of many Hamiltonian refits is slow,
# and no more accurate than weights with k up to 0.7.
CAUTIOUS, USUAL, LENIENT = Standard(3, 0.35, 2.2), Standard(3, 0.5, 2.2), Standard(15, 0.7, 7)


class Improper(ValueError):
    """A change leaves a posterior that cannot be sampled."""


class Refit(NamedTuple):
    problem: Problem
    fit: Sample
    shift: np.ndarray  # of the quantities, in posterior sds
    error: np.ndarray


def _warn_of(troubles: list[str]) -> None:
    if troubles := [trouble for trouble in troubles if trouble]:
        message = f"{len(troubles):,} of the refits did not converge; the first: {troubles[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


class Reweighter:
    """A fit, and the means to change it. One seed gives the same results on any number of threads."""

    def __init__(
        self,
        problem: Problem,
        fit: Sample,
        *,
        seed: Any = None,
        threads: int | None = None,
        refit: str = "auto",
        rough: bool = False,
    ) -> None:
        """`rough` refits are short, which is enough for sums over the rows."""
        if not isinstance(refit, str) or refit not in REFITS:
            raise ValueError(f"refit cannot be {refit!r}; {checks.suggestion(refit, REFITS)}")
        self.problem, self.fit, self.policy, self.rough = problem, fit, refit, rough
        self.seed, self.threads = runtime.seed_sequence(seed), runtime.thread_count(threads)
        self.draws = checks.aligned(fit.draws.reshape(-1, fit.draws.shape[-1]))
        sizes = fit.statistics[:, [STATISTICS.index("ess_bulk"), STATISTICS.index("ess_tail")]]
        self.ess = int(np.fmin.reduce(sizes, axis=None, initial=len(self.draws)))
        if rough:
            self.standard = USUAL if fit.method == "independence" else LENIENT
        else:
            self.standard = CAUTIOUS if problem.table.size <= CAUTIOUS_CELLS else USUAL
        self.tolerance = self.standard.error / np.sqrt(max(self.ess, LEAST_ESS))

    def quantities(self, function: Function | None = None) -> Quantities:
        return self.parameters if function is None else Quantities(function, self.draws)

    @cached_property
    def parameters(self) -> Quantities:
        return Quantities(lambda draws: draws, self.draws)

    def weigh(
        self,
        changes: RowChanges,
        quantities: Quantities,
        tally: Tally = lambda *_: None,
        probes: np.ndarray | None = None,
    ) -> Effects:
        """Reweight only, and mark the rows that need a refit. `probes` are points where modes may arise."""
        effects = Effects.none(len(changes.powers), quantities.size)
        rows = np.flatnonzero(changes.powers)
        enough = max(THINNED_DRAWS, THINNED_PER_PARAMETER * self.problem.size)
        step = min(len(self.draws), MOST_THINNED_FROM * len(self.draws) // max(self.ess, 1)) // enough
        thinned = step > 1 and len(rows) * len(self.draws) > THINNING_FROM
        draws = np.ascontiguousarray(self.draws[::step]) if thinned else self.draws
        batches = len(quantities.batch_sums)
        hidden = self._hidden if probes is None else self._unvisited(probes, *self._hidden)

        with runtime.workers(self.threads) as workers, runtime.progress(len(rows), changes.label) as bar:
            thinning = Thinning(self.parameters, quantities, step) if thinned else None
            features = thinning.features if thinning else quantities.features
            for part in limits.row_chunks(len(rows), batches * features.shape[1], least=256 * self.threads):
                block = rows[part]
                sums, summary = self._sweep(changes, block, draws, workers).sums(features, batches)
                summary[0] += changes.log_constants(block)
                if thinning:
                    sums = thinning.complete(sums, summary)
                weighted = Weighted.from_sums(sums, summary, quantities)
                effects.record(block, weighted)
                suspect = np.full(len(block), self.policy == "always")
                if len(hidden[0]):
                    at_hidden = self._log_weights(changes, block, hidden[0], workers)
                    suspect |= self._revives(at_hidden, weighted.log_ratios, *hidden)
                effects.unreliable[block] = suspect
                calm = weighted.variances <= CALM_VARIANCE
                tally(block, weighted, calm & ~suspect)
                for piece in limits.row_chunks(int((~calm).sum()), len(self.draws), least=128):
                    lively = block[~calm][piece]
                    log_weights = self._log_weights(changes, lively, self.draws, workers)
                    weighted = self._judge(effects, lively, log_weights, quantities)
                    tally(lively, weighted, ~effects.unreliable[lively])
                bar.update(len(block))
        return effects

    def repair(
        self,
        effects: Effects,
        changes: RowChanges,
        quantities: Quantities,
        rows: np.ndarray,
        needed: Callable[[int], bool] = lambda row: True,
        review: Review = lambda *_: None,
    ) -> None:
        """Refit `rows` in order, for as long as they are `needed`."""
        if not len(rows) or self._refuses_refits(effects):
            return
        groups = changes.identical(rows)
        at_once = min(self.threads, len(groups)) if self.problem.table.size <= SHARED_CELLS else 1

        def work(group: np.ndarray) -> Refit | None:
            changed, key = changes.problem(group[0]), changes.stream(group[0])
            return self._precise_refit(changed, key, quantities, self.threads // at_once)

        troubles = []
        with (
            runtime.progress(len(groups), f"{changes.label}: refits") as bar,
            runtime.ahead(work, groups, at_once) as refits,
        ):
            for group in itertools.takewhile(lambda group: needed(group[0]), groups):
                refit = next(refits)
                self._record(effects, group, refit, quantities)
                if refit:
                    review(group, refit.problem, refit.fit)
                    troubles.append(refit.fit.trouble)
                bar.update()
        _warn_of(troubles)

    def whole(
        self, changed: Problem, quantities: Quantities, log_weight: Function, *, reachable: bool = True
    ) -> Effects:
        """The effect of one change of any kind. Not `reachable` if it moves mass where there was none."""
        effects, place = Effects.none(1, quantities.size), np.zeros(1, np.intp)
        with runtime.single_threaded_blas():
            self._judge(effects, place, log_weight(self.draws)[None], quantities)
        if len(self._hidden[0]):
            at_hidden = log_weight(self._hidden[0])[None]
            effects.unreliable[:] |= self._revives(at_hidden, effects.log_ratios, *self._hidden)
        if effects.unreliable[0] or not reachable or self.policy == "always":
            effects.unreliable[0] = True
            if not self._refuses_refits(effects):
                refit = self._precise_refit(changed, (WHOLE_STREAM, 0), quantities, self.threads)
                self._record(effects, place, refit, quantities)
                _warn_of([refit.fit.trouble] if refit else [])
        return effects

    def refit(
        self, changed: Problem, key: tuple[int, int], length: float = 1.0, threads: int | None = None
    ) -> Sample:
        """A fit about `length` times as long as this one, on its own stream. Raises `Improper`."""
        seed = np.random.SeedSequence(self.seed.entropy, spawn_key=(*self.seed.spawn_key, 1 << 30, *key))
        ess = length * (0.25 if self.rough else 0.75) * max(self.ess, LEAST_ESS)
        try:
            return sample(changed, ess=ess, seed=seed, threads=threads or self.threads, starts=self.fit.modes)
        except ValueError as error:
            raise Improper(str(error)) from error

    def _precise_refit(
        self, changed: Problem, key: tuple[int, int], quantities: Quantities, threads: int
    ) -> Refit | None:
        """A change can widen the posterior many times over, and then its mean needs more draws."""

        def run(length: float) -> Refit:
            fit = self.refit(changed, key, length, threads)
            values = quantities.at(fit.draws.reshape(-1, changed.size))
            return Refit(changed, fit, values.mean(axis=0), mean_error(values))

        try:
            first = run(1.0)
            excess = (first.error.max(initial=0) / self.tolerance) ** 2
            if excess <= 1.5 or self.rough or first.fit.trouble or changed.table.size > LENGTHENED_CELLS:
                return first
            return run(min(1.5 * excess, MOST_LENGTHENING))
        except Improper:  # callers say so in their own terms
            return None

    def _refuses_refits(self, effects: Effects) -> bool:
        if self.policy == "never":
            count = np.count_nonzero(effects.unreliable)
            message = (
                f"reweighting is unreliable for {count:,} of these figures, and refit='never' keeps them"
            )
            warnings.warn(message, RobustWarning, stacklevel=2)
        return self.policy == "never"

    def _record(
        self, effects: Effects, places: np.ndarray, refit: Refit | None, quantities: Quantities
    ) -> None:
        effects.unreliable[places], effects.refitted[places] = False, True
        if refit is None:
            for each in (effects.log_ratios, effects.log_ratio_errors, effects.shifts, effects.errors):
                each[places] = np.nan
            return
        effects.shifts[places] = refit.shift
        effects.errors[places] = np.hypot(refit.error, quantities.error)
        effects.log_ratios[places] = refit.fit.log_evidence - self.fit.log_evidence
        effects.log_ratio_errors[places] = np.hypot(refit.fit.log_evidence_error, self.fit.log_evidence_error)

    def _sweep(self, changes: RowChanges, rows: np.ndarray, draws: np.ndarray, workers: Workers) -> Sweep:
        target = changes.source.pointwise_target(workers, rows)
        return Sweep(target, draws, changes.powers[rows], changes.contaminant, workers)

    def _log_weights(
        self, changes: RowChanges, rows: np.ndarray, draws: np.ndarray, workers: Workers
    ) -> np.ndarray:
        result = self._sweep(changes, rows, draws, workers).log_weights()
        result += changes.log_constants(rows)[:, None]
        return result

    def _judge(
        self, effects: Effects, places: np.ndarray, log_weights: np.ndarray, quantities: Quantities
    ) -> Weighted:
        weighted = Weighted.from_logs(log_weights, quantities)
        effects.record(places, weighted)
        with np.errstate(invalid="ignore", over="ignore"):
            effects.mean_log_errors[places] = mean_error(log_weights.T)
        efficiency = self.ess / len(self.draws)
        effects.pareto_k[places] = [tail_shape(line, efficiency) for line in log_weights]
        errors = np.maximum(effects.errors[places].max(axis=1, initial=0), effects.log_ratio_errors[places])
        effects.unreliable[places] |= ~(
            (weighted.variances <= CALM_VARIANCE)
            | (weighted.variances <= self.standard.variance)
            & (effects.pareto_k[places] <= self.standard.pareto_k)
            & (errors <= self.tolerance)
        )
        return weighted

    @cached_property
    def _hidden(self) -> tuple[np.ndarray, np.ndarray]:
        """Modes that the draws have hardly visited, and the high-breakdown fit, with their log shares."""
        fit, problem = self.fit, self.problem
        rare = fit.mode_mass * len(self.draws) < VISITED
        modes, log_shares = fit.modes[rare], (fit.mode_log_mass - special.logsumexp(fit.mode_log_mass))[rare]
        if problem.family.generator(problem.n_responses).log_concave:
            return modes, log_shares
        trimmed = problem.join(*problem.high_breakdown(), problem.split(fit.modes[0])[2])
        return self._unvisited(trimmed[None], modes, log_shares)

    def _unvisited(
        self, points: np.ndarray, modes: np.ndarray, log_shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add those of `points` that hold little mass, supposing that each is shaped like the main mode."""
        both = np.concatenate([self.fit.modes[:1], points])
        coefficients, scatter, _ = self.problem.split(both)
        log_volumes = (coefficients.shape[-1] + 1) / 2 * np.linalg.slogdet(scatter)[1]
        log_masses = self.problem.log_posterior(both) + log_volumes
        shares = log_masses[1:] - log_masses[0]
        rare = np.isfinite(shares) & (shares < np.log(VISITED / len(self.draws)))
        return np.concatenate([modes, points[rare]]), np.concatenate([log_shares, shares[rare]])

    def _revives(
        self, log_weights: np.ndarray, log_ratios: np.ndarray, points: np.ndarray, log_shares: np.ndarray
    ) -> np.ndarray:
        """Whether a change gives one of the points much more mass, and enough to move the estimates."""
        reach = np.abs(self.parameters.at(points)).max(axis=1, initial=1.0)
        with np.errstate(invalid="ignore"):
            gain = log_weights - log_ratios[:, None]
            return ((gain > 1) & (gain + log_shares + np.log(reach) > np.log(REVIVED))).any(axis=1)
