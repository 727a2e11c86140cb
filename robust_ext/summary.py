"""A fit in words and one table, as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import html
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import checks, modes, priors
from robust_ext.diagnostics import STATISTICS
from robust_ext.prose import name_rows
from robust_ext.sampling import Sample
from robust_ext.specification import Specification

Floats = NDArray[np.float64]

_WIDTH = 100
_ABSENT = "-"
_MOST_MODES_LISTED = 4
_FEW_DRAWS = 400
_COLUMNS = ["mean", "sd", "median", "2.5%", "97.5%", "ess_bulk", "ess_tail", "r_hat"]


def existing_statistics(sample: Sample, orders: Floats) -> Floats:
    """The sampler's statistics, with NaN for each that describes a moment which does not exist."""
    statistics = sample.statistics.copy()
    statistics[orders <= 1, STATISTICS.index("mean")] = np.nan
    statistics[orders <= 2, STATISTICS.index("sd")] = np.nan
    statistics[orders <= 2, STATISTICS.index("mcse_mean")] = np.nan
    return statistics


def notes(model: Specification, sample: Sample, orders: Floats) -> list[str]:
    """What a reader of the estimates has to know, the most pressing first."""
    found = [
        _sampling_note(sample),
        _modes_note(model, sample),
        sample.at_floor and _floor_note(model, sample),
        _dropped_note(model),
        _moments_note(model, orders),
        _scale_note(model, sample),
    ]
    return [note for note in found if note]


def _sampling_note(sample: Sample) -> str:
    if sample.trouble:
        return f"The fit has not converged: {sample.trouble.rstrip('.')}."
    columns = dict(zip(STATISTICS, sample.statistics.T, strict=True))
    # Chains of a length that the user fixed can be sound and still too short to trust.
    if min(columns["ess_bulk"].min(), columns["ess_tail"].min()) >= _FEW_DRAWS:
        return ""
    return (
        f"The chains are short: with under {_FEW_DRAWS} effective draws, the intervals and checks are rough."
    )


def _modes_note(model: Specification, sample: Sample) -> str:
    notable = modes.notable(sample)
    if len(notable) < 2:
        return ""
    described = [
        f"one with {sample.mode_mass[mode]:.0%} of the mass "
        + modes.rejection(_labels(model, modes.rejected_rows(model.problem, sample.modes[mode])))
        for mode in notable[:_MOST_MODES_LISTED]
    ]
    return (
        f"The posterior has {len(notable)} modes, so a mean may lie between them and describe none: "
        f"{'; '.join(described)}. See .modes."
    )


def _labels(model: Specification, positions: NDArray[np.intp]) -> Any:
    return positions if model.labels is None else model.labels[positions]


def _floor_note(model: Specification, sample: Sample) -> str:
    problem = model.problem
    weights = np.ones(len(problem.table)) if problem.weights is None else problem.weights
    heaviest = sample.modes[modes.notable(sample)[0]]
    exact, total = weights[np.abs(problem.distances(heaviest[None])[0]) < 0.5].sum(), weights.sum()
    share = f"{exact:,.10g} of {total:,.10g}"
    if problem.n_responses > 1 or 2 * exact <= total:
        cause = "Ties or rows that fit exactly"
    elif model.predictors:
        cause = f"Most rows ({share}) fit exactly. These ties"
    else:
        cause = f"Most values ({share}) are tied. These ties"
    resolution = checks.listing(f"{floor:.3g}" for floor in problem.scale_floor)
    return (
        f"{cause} limit the scale: it is held up by the data's resolution ({resolution}), "
        "which then sets the width of the intervals."
    )


def _dropped_note(model: Specification) -> str:
    count = len(model.dropped_labels)
    if count == 0:
        return ""
    rows = name_rows(model.dropped_labels)
    return f"{count:,} row{' was' if count == 1 else 's were'} dropped for missing values: {rows}."


def _moments_note(model: Specification, orders: Floats) -> str:
    names = np.array(model.names, dtype=object)
    lacking = {"no mean or sd": names[orders <= 1], "no sd": names[(orders > 1) & (orders <= 2)]}
    parts = [f"{what} for {checks.listing(which, 5)}" for what, which in lacking.items() if len(which)]
    if not parts:
        return ""
    return f"The posterior's tails are so heavy that there is {', and '.join(parts)}. Use the median."


def _scale_note(model: Specification, sample: Sample) -> str:
    problem, k = model.problem, model.problem.n_responses
    _, scatter, shapes = problem.split(sample.statistics[:, STATISTICS.index("median")])
    family = problem.family
    ratio = math.sqrt(family.members(shapes[None], k).variance()[0])
    if not family.learned and math.isclose(ratio, 1, rel_tol=1e-8):
        return ""
    at = f"at the median {checks.listing(model.shape_names)}, " if family.learned else ""
    if not math.isfinite(ratio):
        return f"The scale is not the errors' standard deviation: {at}the errors have none."
    median = "the median" if isinstance(problem.scale, priors.Prior) else "this"
    value = f", or {ratio * math.sqrt(scatter[0, 0]):.4g} at {median} scale" if k == 1 else ""
    return (
        f"The scale is not the errors' standard deviation: {at}the sd is {ratio:.4g} times as large{value}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _cells(statistics: Floats) -> list[str]:
    """One parameter's row, with about three digits of its uncertainty."""
    row = dict(zip(STATISTICS, statistics.tolist(), strict=True))
    spread = (row["upper"] - row["lower"]) / 4
    size = max(abs(row["lower"]), abs(row["upper"]))
    last = math.floor(math.log10(spread)) - 2 if 0 < spread < math.inf else -3

    def show(value: float) -> str:
        if math.isnan(value):
            return _ABSENT
        if last >= -8 and max(size, abs(value)) < 1e9:
            return f"{value:.{max(-last, 0)}f}"
        first = math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else last
        return f"{value:.{min(max(first - last, 2), 15)}e}"

    estimates = [show(row[name]) for name in ("mean", "sd", "median", "lower", "upper")]
    checks_ = [(row["ess_bulk"], ".0f"), (row["ess_tail"], ".0f"), (row["r_hat"], ".3f")]
    return estimates + [_ABSENT if math.isnan(value) else format(value, form) for value, form in checks_]


@dataclass(frozen=True)
class Summary:
    """The parts of a printed summary, all plain text."""

    heading: list[str]
    table: dict[str, list[str]]
    priors: dict[str, str]
    notes: list[str]

    @classmethod
    def of(cls, model: Specification, sample: Sample, orders: Floats, seed: Any) -> Summary:
        """The summary of a fit whose parameters have moments below `orders`."""
        chains, length, _ = sample.draws.shape
        rows = _counted(len(model.y), "row")
        if model.weights is not None:
            rows += f" of total weight {model.weights.sum():,.10g}"
        run = f"{rows}; {_counted(chains, 'chain')} of {_counted(length, 'draw')} ({sample.method})"
        run += f"; seed {seed}" if isinstance(seed, (int, np.integer)) else ""
        evidence = f"Log evidence {sample.log_evidence:.2f} (error {sample.log_evidence_error:.2g})"
        if not model.proper:
            evidence += ", defined only up to a constant because a prior is improper"
        table = dict(zip(model.names, map(_cells, existing_statistics(sample, orders)), strict=True))
        heading = [f"{model.description}, with {model.family!r} errors", run]
        return cls(heading, table, model.prior_lines(), [*notes(model, sample, orders), f"{evidence}."])

    def text(self) -> str:
        """For a terminal."""
        rows = [["", *_COLUMNS], *([_printable(name), *cells] for name, cells in self.table.items())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [*map(_printable, self.heading), ""]
        lines += ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        margin = max(map(len, self.priors))
        lines += ["", "Priors", *(_printable(f"  {w:{margin}}  {prior}") for w, prior in self.priors.items())]
        lines += ["", "Notes"]
        for note in self.notes:
            lines += textwrap.wrap(_printable(note), _WIDTH, initial_indent="  - ", subsequent_indent="    ")
        return "\n".join(lines)

    def html(self) -> str:
        """For a notebook."""
        header = "".join(_tag("th", name) for name in ("", *_COLUMNS))
        body = "".join(
            f"<tr>{_tag('th', name)}{''.join(_tag('td', cell) for cell in cells)}</tr>"
            for name, cells in self.table.items()
        )
        priors_ = "".join(_tag("li", f"{what}: {prior}") for what, prior in self.priors.items())
        # The two classes keep MathJax from reading a name with dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{_tag('b', self.heading[0])}<br>{html.escape(self.heading[1])}</p>"
            f'<table class="dataframe"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>'
            f"<p><b>Priors</b></p><ul>{priors_}</ul>"
            f"<p><b>Notes</b></p><ul>{''.join(_tag('li', note) for note in self.notes)}</ul></div>"
        )


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _printable(text: str) -> str:
    """`text` with line breaks and terminal control codes spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
