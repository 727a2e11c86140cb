"""The verdict in plain words."""

from __future__ import annotations

import numpy as np

from robust_ext import checks
from robust_ext.conclusions import LARGE_SHIFT, Estimates, shifts
from robust_ext.prose import name_rows, to_precision
from robust_ext.subsets import frequencies
from robust_ext.verdict import Verdict

NAMED = 12
TOLD = 4  # quantities spelt out; the tables hold the rest
_CHANGES = {
    "sign": "its sign changes",
    "gains": "only {second} does its interval exclude zero",
    "loses": "only {first} does its interval exclude zero",
    "size": "a shift of {shift} posterior sds",
}


def _estimate(estimates: Estimates, place: int) -> str:
    mean, lower, upper = (
        to_precision(values[place], estimates.sd[place])
        for values in (estimates.mean, estimates.lower, estimates.upper)
    )
    return f"{mean} ({lower} to {upper})"


def _sds(shift: float) -> str:
    return f"{abs(shift):,.1f}" if abs(shift) < 1000 else f"{abs(shift):.2g}"


class Wording:
    """`paragraphs` begins with a headline that can stand alone."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict, self.model = verdict, verdict.normal.model
        self.names = verdict.conclusions.names(self.model.names)
        self.weights = frequencies(self.model.problem)
        self.outliers = self.model.index[verdict.screening.outliers]
        self.one = len(self.outliers) == 1
        self.them = "it" if self.one else "them"

    def paragraphs(self) -> list[str]:
        if self.verdict.after is None:
            return self._adequate()
        return [self._headline(), self._effects(self.verdict.after), self._advice()]

    def _adequate(self) -> list[str]:
        screening = self.verdict.screening
        if not screening.testable:
            return [
                "There are too few rows for this model to tell an outlier from the rest.",
                "The fit with normal errors is reported, but nothing here shows that it is safe.",
            ]
        sizes = np.where(self.weights > 0, np.abs(screening.residuals), -1)
        worst = np.argsort(-sizes, kind="stable")[:2]
        return [
            "Normal errors are adequate: no row or group of rows is too far from the rest.",
            f"The worst fitted are {name_rows(self.model.index[worst])}, at "
            f"{checks.listing(f'{size:.1f}' for size in sizes[worst])} sds from the fit to the others, "
            "which is not clearly more than chance gives. Report the fit with normal errors.",
        ]

    def _headline(self) -> str:
        changed = self.verdict.status == "changed"
        if not len(self.outliers):
            effect = "and that changes the conclusions" if changed else "but the conclusions stand"
            return f"No row stands out alone, yet the errors are clearly not normal, {effect}."
        places = self.verdict.screening.outliers  # a long list is cut short, so its worst come first
        named = name_rows(self.model.index[np.sort(places) if len(places) <= NAMED else places], NAMED)
        subject = (
            f"{len(places):,} of the {np.count_nonzero(self.weights):,} rows "
            f"{'is an outlier' if self.one else 'are outliers'} ({named})"
        )
        if not changed:
            return f"{subject}, but the conclusions stand."
        return f"{subject}, and {'it changes' if self.one else 'they change'} the conclusions."

    def _order(self, after: Estimates) -> list[int]:
        """Changed quantities first, then by the size of their shifts."""
        changes, sizes = self.verdict.changes, np.abs(shifts(self.verdict.before, after))
        return np.lexsort(
            [-sizes, ~self.verdict.conclusions.signed, changes != "sign", changes == ""]
        ).tolist()

    def _effects(self, after: Estimates) -> str:
        before, changes = self.verdict.before, self.verdict.changes
        moves, order = shifts(before, after), self._order(after)
        opening, first, second = "With normal errors", f"with {self.them}", f"without {self.them}"
        if not len(self.outliers):
            opening, first, second = "Compared", "with normal errors", f"with {self.verdict.label} errors"

        def told(place: int) -> str:
            one, other = _estimate(before, place), _estimate(after, place)
            return f"{self.names[place]} is {one} {first} and {other} {second}"

        opening += " (posterior means and 95% intervals),"
        changed = [place for place in order if changes[place]]
        if not changed:
            largest = int(np.argmax(np.abs(moves)))
            return f"{opening} the largest shift is {_sds(moves[largest])} posterior sds: {told(largest)}."
        sentences = [
            f"{told(place)}: "
            + _CHANGES[changes[place]].format(first=first, second=second, shift=_sds(moves[place]))
            + "."
            for place in changed[:TOLD]
        ]
        if changed[TOLD:]:
            sentences.append(
                f"Also changed: {checks.listing(self.names[place] for place in changed[TOLD:])}."
            )
        return " ".join([opening, *sentences])

    def _advice(self) -> str:
        verdict = self.verdict
        assert verdict.after is not None
        reported = verdict.conclusions.estimate(verdict.reported.sample)
        shown = checks.listing(
            f"{self.names[place]} {_estimate(reported, place)}" for place in self._order(verdict.after)[:TOLD]
        )
        if not verdict.excludes:
            return f"Report the fit with {verdict.label} errors, which keeps every row: {shown}."
        rows = "this row" if self.one else f"these {len(self.outliers):,} rows"
        return (
            f"None of the families tried resists {rows}. Check {self.them}; unless the model should describe "
            f"{self.them} too, report the fit with {verdict.label} errors that leaves {self.them} out, "
            f"and say that you did: {shown}."
        )

    def notes(self, influence: np.ndarray) -> list[str]:
        """Caveats on the verdict. `influence` is how far deleting each row moves the normal fit."""
        screening, index = self.verdict.screening, self.model.index
        notes = []
        if len(self.model.dropped):
            notes.append(f"Left out for missing values: {name_rows(self.model.dropped)}.")
        swaying = np.flatnonzero((influence > LARGE_SHIFT) & (screening.leverage > 0.5))
        swaying = np.setdiff1d(swaying, [*screening.outliers, *screening.lone, *screening.ambiguous])
        if screening.testable and len(swaying):
            notes.append(
                f"The others can hardly check {name_rows(index[swaying])}, for want of similar predictors. "
                f"Deleting one such row moves an estimate by up to {_sds(influence[swaying].max())} sds."
            )
        if screening.testable and len(screening.lone):
            notes.append(
                "A row that alone determines a coefficient cannot be checked: "
                f"{name_rows(index[screening.lone])}. Deleting it leaves that coefficient unidentified."
            )
        if len(screening.ambiguous):
            notes.append(
                f"Without the outliers a coefficient rests on {name_rows(index[screening.ambiguous])} alone. "
                "The data cannot say whether such a row or the outlier in its group is the wrong one."
            )
        if screening.diffuse:
            notes.append(
                "The outliers shade into the other rows, so their number is somewhat arbitrary. The errors "
                "have heavy tails, or the model is missing a curve or a change in spread."
            )
        elif self.weights[screening.outliers].sum() > self.weights.sum() / 4:
            notes.append(
                "Over a quarter of the data are outliers. The model may be missing a group, a curve or a "
                "change in spread; or a known scale may be too small."
            )
        if screening.testable and self.model.scale_names and self.model.problem.survey.exact.any():
            notes.append(
                "Most rows are tied or fit exactly, so the rest are judged by the data's resolution."
            )
        for what, fit in (("normal", self.verdict.normal), ("reported", self.verdict.reported)):
            if fit.sample.trouble:
                notes.append(f"The {what} fit has not converged: {fit.sample.trouble}.")
        return notes
