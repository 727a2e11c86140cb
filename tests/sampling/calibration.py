"""Simulation-based calibration (Talts et al., 2018), also of the log likelihood (Modrák et al., 2023).

Parameters are drawn from the prior and data from them. Under a sound sampler the truth's rank among the
posterior draws is uniform.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import robust_ext as rx
from robust_ext import priors

DRAWS = 49
FALSE_ALARM = 1e-6  # for one case


@dataclass(frozen=True)
class Case:
    """`family` learns its shapes, if any, under uniform priors."""

    family: rx.Family
    n: int = 12
    p: int = 0
    k: int = 1

    def __str__(self):
        return f"{self.family!r}-p{self.p}-k{self.k}"

    def simulate(self, rng):
        """A model, and the draw that made its data."""
        k = self.k
        shapes = {name: rng.uniform(*prior.support) for name, prior in self.family.learned.items()}
        scales = np.exp(0.5 * rng.standard_normal(k))
        # An inverse Wishart's correlations are not LKJ, but a Wishart's are, with eta = (df - k + 1) / 2.
        square = np.atleast_2d(stats.wishart(k + 3, np.eye(k)).rvs(random_state=rng))
        correlation = square / np.sqrt(np.outer(square.diagonal(), square.diagonal()))
        coefficients = 2 * rng.standard_normal((k, self.p + 1))
        X = rng.standard_normal((self.n, self.p)) + 1
        errors = self.family.with_shapes(**shapes).multivariate(np.zeros(k), correlation)
        Y = coefficients[:, 0] + X @ coefficients[:, 1:].T
        Y += np.clip(errors.rvs(self.n, rng=rng).reshape(self.n, k), -1e90, 1e90) * scales
        scale_prior = priors.LogNormal(0, 0.5)
        model = rx.EllipticalModel(
            Y,
            X if self.p else None,
            family=self.family,
            prior=priors.Normal(0, 2),
            scale=priors.LKJ(2, scale_prior) if k > 1 else scale_prior,
        )
        return model, np.r_[
            coefficients.ravel(), scales, correlation[np.triu_indices(k, 1)], *shapes.values()
        ]


def library_sampler(method):
    def draw(model, rng):
        draws = model.fit(ess=6 * DRAWS, chains=2, seed=rng, method=method, threads=1).draws
        flat = draws.reshape(-1, draws.shape[-1])
        return flat[np.linspace(0, len(flat) - 1, DRAWS).astype(int)]

    return draw


def smallest_p_value(case, sampler, replications, seed=0):
    """Over all quantities, for a shift, a wrong spread or any other departure; corrected for their number."""
    rng = np.random.default_rng(seed)
    ranks = []
    for _ in range(replications):
        model, truth = case.simulate(rng)
        points = np.vstack([truth, sampler(model, rng)])
        quantities = np.column_stack([points, model.problem.log_likelihood(points).sum(1)])
        ranks.append((quantities[1:] < quantities[0]).sum(0))
    uniform = (np.array(ranks) + rng.uniform(size=np.shape(ranks))) / (DRAWS + 1)
    scores = stats.norm.ppf(uniform)
    spread = stats.chi2(replications).cdf((scores**2).sum(0))
    values = np.concatenate(
        [
            2 * stats.norm.sf(np.abs(scores.sum(0)) / np.sqrt(replications)),
            2 * np.minimum(spread, 1 - spread),
            [stats.kstest(column, "uniform").pvalue for column in uniform.T],
        ]
    )
    return values.min() * len(values)
