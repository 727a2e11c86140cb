"""The fewest rows found whose removal changes a conclusion (after Broderick, Giordano and Meager 2020).

Rows are ranked by reweighting and removed greedily. Every set that is reported has been refitted.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks, runtime
from robust_ext.changes import Deletions
from robust_ext.deletion import Identification
from robust_ext.influence.functions import Subject
from robust_ext.posterior import Posterior
from robust_ext.prose import name_rows, to_precision
from robust_ext.reweighting import Improper, Reweighter
from robust_ext.sampling import Sample
from robust_ext.screening import screen
from robust_ext.subsets import weights_without
from robust_ext.weighting import mean_error

if TYPE_CHECKING:
    import pandas as pd

CHANGES = ("either", "sign", "interval")
STREAM = 4
PRUNED = 12  # sets up to this size are tried without each of their rows
SHARPENED_CELLS, SHARPENING = 100_000, 6  # a close call on a small table gets a longer refit


@dataclass(frozen=True, eq=False, repr=False)
class Flip:
    """The smallest set found. A smaller one may exist; if `found` is false, `rows` is empty."""

    name: Any
    found: bool
    rows: pd.Index
    change: str  # "sign", "interval", or what was asked for if nothing was found
    estimates: pd.DataFrame  # mean, its Monte Carlo error, lower and upper: "before", and if found "after"
    posterior: Posterior | None  # the fit without the rows
    most: int  # the largest set that the search would have accepted

    @property
    def count(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        def told(when: str) -> str:
            mean, _, lower, upper = self.estimates.loc[when]
            mean, lower, upper = (to_precision(value, (upper - lower) / 4) for value in (mean, lower, upper))
            return f"{mean} ({lower} to {upper})"

        if not self.found:
            return f"No set of up to {self.most:,} rows was found to change the conclusion on {self.name}."
        what = "the sign of" if self.change == "sign" else "the conclusion from the interval for"
        return (
            f"Removing {self.count:,} of the rows ({name_rows(self.rows)}) changes {what} {self.name}: "
            f"from {told('before')} to {told('after')}."
        )


@dataclass(frozen=True)
class _Trial:
    rows: list[int]
    fit: Sample
    values: np.ndarray  # less the threshold, and of the sign that makes the first mean positive


class _Search:
    """Drives to zero the mean (`side` 0) or the interval's lower end, from above (1) or below (-1)."""

    def __init__(self, subject: Subject, threshold: float, level: float, most: int) -> None:
        self.subject, self.base, self.most = subject, subject.reweighter, most
        self.identification = Identification(self.base.problem)
        self.threshold, self.tail = threshold, (1 - level) / 2
        self.sign = 1.0 if subject.quantities.mean[0] >= threshold else -1.0
        self.start = _Trial([], self.base.fit, self.values(self.base.draws))
        self.side = self.refits = 0

    def values(self, draws: np.ndarray) -> np.ndarray:
        flat = draws.reshape(-1, draws.shape[-1])
        return self.sign * (self.subject.quantities.function(flat)[:, 0] - self.threshold)

    def margin(self, trial: _Trial) -> tuple[float, float]:
        """How far the conclusion is from changing, and the Monte Carlo error of that."""
        error = float(mean_error(trial.values[:, None])[0])
        if self.side == 0:
            return float(trial.values.mean()), error
        return self.side * float(np.quantile(trial.values, self.tail)), 3 * error

    def flipped(self, trial: _Trial | None) -> bool:
        if trial is None:
            return False
        margin, error = self.margin(trial)
        return margin < -2 * error

    def attempt(self, rows: list[int]) -> _Trial | None:
        """The fit without those of `rows` that no coefficient needs; None if it is improper."""
        rows = self.identification.split(np.array(rows, dtype=np.intp))[0].tolist()
        weights = weights_without(self.base.problem, rows)
        if not self.identification.can_spare(weights):
            return None
        problem = self.base.problem.refit(weights=weights)
        for length in (1, SHARPENING):
            self.refits += 1
            try:
                fit = self.base.refit(problem, (STREAM, self.refits), length)
            except Improper:
                return None
            trial = _Trial(rows, fit, self.values(fit.draws))
            margin, error = self.margin(trial)
            if abs(margin) > 3 * error or problem.table.size > SHARPENED_CELLS:
                break
        return None if trial.fit.trouble else trial

    def gains(self, trial: _Trial) -> np.ndarray:
        """How much the removal of each remaining row would cut the margin, by reweighting."""
        weights = weights_without(self.base.problem, trial.rows)
        problem = self.base.problem.refit(weights=weights)
        reweighter = Reweighter(problem, trial.fit, seed=self.base.seed, threads=self.base.threads)
        mean, sd = trial.values.mean(), trial.values.std() or 1.0

        def moments(draws: np.ndarray) -> np.ndarray:
            standard = (self.values(draws) - mean) / sd
            return np.column_stack([standard, standard**2])

        quantities = reweighter.quantities(moments)
        first, second = (reweighter.weigh(Deletions(problem, weights), quantities).shifts * quantities.sd).T
        gains = -first
        if self.side:
            reach = (mean - np.quantile(trial.values, self.tail)) / sd
            gains = -self.side * (first - reach * (np.sqrt(np.maximum(1 + second - first**2, 0)) - 1))
        gains[list(self.identification.lone_rows(self.identification.weights))] = np.nan
        return np.where(weights > 0, gains * sd, np.nan)

    def greedy(self, most: int) -> _Trial | None:
        trial = self.start
        barred = np.zeros(len(self.identification.weights), bool)
        with runtime.progress(most, "Removing rows") as bar:
            while len(trial.rows) < most:
                gains = np.where(barred, np.nan, self.gains(trial))
                order = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
                if not len(order):
                    return None
                # The forecast is linear, and effects compound: go a third of the way, then look again.
                forecast = int(np.searchsorted(np.cumsum(gains[order]), self.margin(trial)[0])) + 1
                left = most - len(trial.rows)
                step = min(max(min(forecast, left) // 3, len(trial.rows) // 16, 1), left)
                barred[order[:step]] = True
                following = self.attempt(trial.rows + order[:step].tolist())
                if following is None:
                    return None
                if self.flipped(following):
                    return self.shorten(following, len(trial.rows))
                bar.update(len(following.rows) - len(trial.rows))
                trial = following
        return None

    def shorten(self, trial: _Trial, too_few: int) -> _Trial:
        """Bisect for the shortest start of the rows that is enough; then drop any that are idle."""
        while len(trial.rows) - too_few > 1:
            middle = (len(trial.rows) + too_few) // 2
            shorter = self.attempt(trial.rows[:middle])
            if shorter is not None and self.flipped(shorter):
                trial = shorter
            else:
                too_few = middle
        for row in trial.rows[:-1] if len(trial.rows) <= PRUNED else []:
            shorter = self.attempt([other for other in trial.rows if other != row])
            if shorter is not None and self.flipped(shorter):
                trial = shorter
        return trial

    def run(self, sides: list[int]) -> tuple[_Trial | None, int]:
        best, best_side = None, sides[0]
        # Rows that mask each other show in no one-row measure, so the outliers are tried as a group.
        outliers = screen(self.base.problem).outliers.tolist()
        for self.side in sides:
            group = self.attempt(outliers) if outliers else None
            if group is not None and self.flipped(group):
                group = self.shorten(group, 0)
                if len(group.rows) <= (self.most if best is None else len(best.rows) - 1):
                    best, best_side = group, self.side
            found = self.greedy(self.most if best is None else len(best.rows) - 1)
            if found is not None:
                best, best_side = found, self.side
        return best, best_side

    def describe(self, trial: _Trial) -> list[float]:
        values = self.sign * trial.values + self.threshold
        bounds = np.quantile(values, [self.tail, 1 - self.tail])
        return [values.mean(), mean_error(values[:, None])[0], *bounds]


def drop_to_flip(subject: Subject, change: str, threshold: float, level: float, most: int | None) -> Flip:
    import pandas as pd

    if change not in CHANGES:
        raise ValueError(f"change cannot be {change!r}; {checks.suggestion(change, CHANGES)}")
    if subject.quantities.size != 1:
        raise ValueError(f"drop_to_flip takes one quantity, not {subject.quantities.size}")
    model = subject.model
    if most is None:
        present = len(model.X) if model.weights is None else int(np.count_nonzero(model.weights))
        most = max((present - model.X.shape[1]) // 2, 1)
    search = _Search(
        subject,
        checks.number("threshold", threshold),
        checks.probability("level", level),
        checks.count("most", most),
    )
    side = 1 if np.quantile(search.start.values, search.tail) > 0 else -1
    # An interval that excludes the threshold comes to hold it before the mean crosses it.
    sides = {"sign": [0], "interval": [side], "either": [1] if side > 0 else [0, -1]}[change]
    best, side = search.run(sides)
    rows = {"before": search.describe(search.start)}
    posterior = None
    if best is not None:
        rows["after"] = search.describe(best)
        posterior = Posterior(model.without(best.rows), best.fit)
        change = "interval" if side else "sign"
    estimates = pd.DataFrame.from_dict(rows, "index", columns=["mean", "error", "lower", "upper"])
    labels = model.index[best.rows if best else []]
    return Flip(subject.names[0], best is not None, labels, change, estimates, posterior, most)
