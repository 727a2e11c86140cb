"""The model that users make and fit, and the way back to one from a saved fit."""

from __future__ import annotations

import os
import secrets
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from robust_ext import runtime, sampling, storage
from robust_ext.exceptions import ConvergenceWarning
from robust_ext.posterior import Posterior
from robust_ext.specification import Specification


def repeatable_seed(seed: Any) -> Any:
    """A seed that gives the same draws each time it is used: None and generators become an integer."""
    if seed is None:
        return secrets.randbits(48)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(1 << 48))
    return seed


class EllipticalModel(Specification):
    """A location or regression model, for one response or several, with errors from an elliptical family.

    Make one from arrays (the arguments are described under `__init__`) or with `from_formula`.
    """

    def fit(
        self,
        ess: float = 2000,
        chains: int = 4,
        seed: runtime.Seed = None,
        threads: int | None = None,
        method: str = "auto",
        *,
        draws: int | None = None,
    ) -> Posterior:
        """Sample the posterior until every parameter's bulk and tail effective sample size reaches `ess`.

        `draws` fixes the length of each chain instead. `method` is "auto", "independence", "hmc" or
        "random-walk". One seed gives the same draws on any number of `threads`; the seed used is kept as
        `Posterior.seed`. Warns with `ConvergenceWarning` if the sampler falls short.
        """
        seed = repeatable_seed(seed)
        options: dict[str, Any] = {"ess": ess, "chains": chains, "draws": draws, "method": method}
        sample = sampling.sample(self.problem, seed=seed, threads=threads, **options)
        if sample.trouble:
            warnings.warn(f"the fit has not converged: {sample.trouble}", ConvergenceWarning, stacklevel=2)
        return Posterior(self, sample, seed, options)


def load(path: str | os.PathLike[str], context: Mapping[str, Any] | None = None) -> Posterior:
    """Open a fit written by `Posterior.save`. Nothing in the file is unpickled or executed.

    `context` supplies any functions of your own that its formula calls.
    """
    saved = storage.read(path, EllipticalModel, context)
    return Posterior(saved.model, saved.sample, saved.seed, saved.options)
