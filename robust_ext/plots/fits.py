"""What the plots read from a report or a posterior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robust_ext import checks, modes
from robust_ext.families import Normal
from robust_ext.plots import style
from robust_ext.posterior import Posterior

if TYPE_CHECKING:
    from robust_ext.analysis import Report


@dataclass(frozen=True)
class Fit:
    """A posterior, and how its line is drawn."""

    posterior: Posterior
    look: dict[str, Any]


def reported(result: Report | Posterior) -> Posterior:
    """The posterior itself, or the one that a report recommends."""
    posterior = getattr(result, "posterior", result)
    if not isinstance(posterior, Posterior):
        raise TypeError(f"result must come from analyze() or fit(), not be a {type(result).__name__}")
    return posterior


def fits_of(result: Report | Posterior) -> list[Fit]:
    """The fit to report, then the normal fits that it differs from."""
    main = reported(result)
    label = "normal" if isinstance(main.model.family, Normal) else style.literal(main.model.family, 40)
    if not isinstance(result, Posterior) and len(result.excluded):
        label += ", without the outliers"
    fits = [Fit(main, {"label": label, "color": style.BLUE, "linestyle": "-"})]
    if not isinstance(result, Posterior) and result.normal is not main:
        fits.append(Fit(result.normal, {"label": "normal, all rows", "color": "black", "linestyle": "--"}))
    return fits


def outliers_of(result: Report | Posterior) -> np.ndarray:
    """Positions, worst first: a report's outliers, or the rows that a posterior's heaviest mode rejects."""
    if isinstance(result, Posterior):
        problem, sample = result.model.problem, result.sample
        mode = sample.modes[modes.notable(sample)[0]]
        rows, sizes = modes.rejected_rows(problem, mode), problem.distances(mode[None])[0]
    else:
        rows, sizes = np.flatnonzero(result.rows["outlier"]), result.rows["residual"].to_numpy()
    return rows[np.argsort(-np.abs(sizes[rows]), kind="stable")]


def central_coefficients(posterior: Posterior) -> np.ndarray:
    """One (response, column) set of coefficients: the mean, unless that would fall between modes."""
    notable = modes.notable(posterior.sample)
    if len(notable) > 1:
        return posterior.model.problem.split(posterior.sample.modes[notable[0]])[0]
    return posterior.coefficients.mean(axis=0)


def median_member(posterior: Posterior) -> Any:
    """The fitted family's standard member at the median of any learned shapes."""
    problem = posterior.model.problem
    shapes = problem.split(np.median(posterior.draws, axis=(0, 1)))[2]
    return problem.family.members(shapes[None], problem.n_responses)


def position(what: str, name: str, names: Sequence[str]) -> int:
    """Where `name` stands among `names`."""
    if name not in names:
        raise ValueError(f"there is no {what} called {name!r}; {checks.suggestion(name, names)}")
    return names.index(name)
