"""The influence measures of one fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from robust_ext import checks, runtime
from robust_ext.families import Family, Normal
from robust_ext.influence import cases, flip, local, prior, sensitivity
from robust_ext.influence.contamination import RATIO
from robust_ext.influence.functions import Subject
from robust_ext.influence.rows import describe_rows, leverages
from robust_ext.posterior import Posterior
from robust_ext.problem import Contamination
from robust_ext.reweighting import Reweighter
from robust_ext.subsets import frequencies

if TYPE_CHECKING:
    import pandas as pd


class InfluenceAnalyzer:
    """Measures what moves a posterior. Each figure is either reliable by reweighting, or refitted.

    Every measure is of the posterior means of the parameters, or of `of`: a name, a function, or a list or
    dict of these. A function gets all the draws as one (draws, parameters) array, whose columns can also be
    taken by name, and returns a value or a row of values for each: `lambda d: d["x1"] / d["x2"]`.

    Refits take their random numbers from `seed`, by default the posterior's. `refit="always"` refits every
    row; `refit="never"` keeps unreliable figures, with a warning.
    """

    def __init__(
        self,
        posterior: Posterior,
        *,
        of: Any = None,
        seed: runtime.Seed = None,
        threads: int | None = None,
        refit: str = "auto",
    ) -> None:
        if not isinstance(posterior, Posterior):
            raise TypeError(f"posterior must be the result of model.fit(), not {type(posterior).__name__}")
        self.posterior, self._of = posterior, of
        self._reweighter = Reweighter(
            posterior.model.problem,
            posterior.sample,
            seed=posterior.seed if seed is None else seed,
            threads=threads,
            refit=refit,
        )

    def _subject(self, of: Any) -> Subject:
        return Subject.read(self.posterior.model, self._reweighter, self._of if of is None else of)

    def local_influence(
        self,
        contaminant: Family | None = None,
        *,
        ratio: float = RATIO,
        eps: float | None = None,
        of: Any = None,
    ) -> local.LocalInfluence:
        """The derivative of each mean in eps, for the errors (1 - eps) F + eps G, at eps = 0.

        G is `contaminant` (normal by default), with the same location and `ratio` times the squared scale.
        Given `eps`, the mixture is also fitted, and the actual change is reported as `finite_shift`.
        """
        family = Normal() if contaminant is None else contaminant
        if not isinstance(family, Family):
            raise TypeError(f"contaminant must be an error family such as StudentT(3), not {family!r}")
        if family.learned:
            raise ValueError(f"contaminant must have fixed shapes, but {family!r} learns its own")
        contamination = Contamination(family, checks.positive("ratio", ratio))
        share = None if eps is None else checks.probability("eps", eps)
        return local.local_influence(self._subject(of), contamination, share)

    def sensitivity_curve(
        self, z: Any = None, at: Any = None, *, along: str | None = None, y: Any = None, of: Any = None
    ) -> pd.DataFrame:
        """(m + 1) times the change in each mean when one row joins the m of the data, z by name.

        `z` holds the new row's response (less any offset), and `at` its predictors: by default a grid
        around the fit, and the mean of the design. With `along`, `z` holds that predictor or response
        instead, while the responses stay at `y`, or else at their fitted values for `at`.
        `.attrs` says whether the curve is "bounded", and has each point's "errors" and "refitted".
        """
        return sensitivity.sensitivity_curve(self._subject(of), z, at, along, y)

    def case_deletion(self, rows: Any = None, *, of: Any = None) -> cases.CaseDeletion:
        """The means without one copy of each row in turn; or without all of `rows` (labels, or a mask)."""
        return cases.case_deletion(self._subject(of), rows)

    def prior_influence(
        self, contaminant: Any = None, *, scale: Any = None, of: Any = None
    ) -> prior.PriorInfluence:
        """Power-scaling of the prior and likelihood, and the effect of contaminating the prior.

        `contaminant` is a prior for the coefficients, or {name: prior}; `scale` is one for the scale.
        """
        return prior.prior_influence(self._subject(of), contaminant, scale)

    def drop_to_flip(
        self,
        name: Any = None,
        change: str = "either",
        *,
        threshold: float = 0.0,
        level: float = 0.95,
        most: int | None = None,
        of: Any = None,
    ) -> flip.Flip:
        """The fewest rows found whose removal changes the conclusion about a parameter, or about `of`.

        `change` is "sign" (the mean crosses `threshold`), "interval" (whether the central `level` interval
        excludes it), or "either". At most `most` rows are removed, by default half, with all their copies.
        """
        if name is not None and of is not None:
            raise TypeError("give either name or of, not both")
        return flip.drop_to_flip(self._subject(of if name is None else name), change, threshold, level, most)

    def rows(self) -> pd.DataFrame:
        """By row: its residual in scales, its probability of being an outlier, its weight, its leverage.

        The residual is a Mahalanobis distance for several responses. The median row has weight 1.
        """
        import pandas as pd

        model = self.posterior.model
        columns = describe_rows(model.problem, self._reweighter.draws, frequencies(model.problem) > 0)
        return pd.DataFrame(columns | {"leverage": leverages(model.problem)}, model.index)
