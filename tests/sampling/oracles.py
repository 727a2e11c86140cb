"""Answers that owe nothing to the library's samplers, and the test of draws against them."""

import numpy as np
from scipy import special, stats

from robust_ext import diagnostics

ERRORS = 5  # Monte Carlo errors: a sound sampler fails one check in a million


def assert_mean(values, truth, slack=0.0):
    """The mean of (chain, draw) values is `truth`, whose own standard error is `slack`."""
    values = np.asarray(values, dtype=float)
    error = np.hypot(diagnostics.mcse_mean(values), slack)
    assert abs(values.mean() - truth) <= ERRORS * error + 1e-12, (values.mean(), truth, error)


def assert_quantiles(values, quantile, levels=(0.05, 0.25, 0.5, 0.75, 0.95)):
    for level in levels:
        assert_mean(values < quantile(level), level)


def assert_evidence(post, truth, slack=1e-4):
    assert 0 < post.log_evidence_error < 0.1
    assert abs(post.log_evidence - truth) <= ERRORS * post.log_evidence_error + slack


class NormalRegression:
    """Normal errors, a flat prior on the coefficients, and 1/scale."""

    def __init__(self, y, design):
        n, p = design.shape
        q, r = np.linalg.qr(design)
        estimate = np.linalg.solve(r, q.T @ y)
        squares = ((y - design @ estimate) ** 2).sum()
        spread = np.sqrt(squares / (n - p) * (np.linalg.inv(r) ** 2).sum(1))
        self.coefficients = [stats.t(n - p, *pair) for pair in zip(estimate, spread, strict=True)]
        self.variance = stats.invgamma((n - p) / 2, scale=squares / 2)
        self.log_evidence = (
            special.gammaln((n - p) / 2)
            - (n - p) / 2 * np.log(np.pi * squares)
            - np.log(np.abs(r.diagonal())).sum()
            - np.log(2)
        )


class Grid:
    """A posterior by the midpoint rule. `log_density` takes one broadcast array for each axis."""

    def __init__(self, log_density, *axes):
        self.points = np.meshgrid(*axes, indexing="ij", sparse=True)
        logs = log_density(*self.points)
        self.weights = special.softmax(logs)
        self.log_evidence = special.logsumexp(logs) + sum(np.log(axis[1] - axis[0]) for axis in axes)

    def mean(self, values):
        return float((self.weights * values).sum())


def cells(low, high, count):
    edges = np.linspace(low, high, count + 1)
    return (edges[1:] + edges[:-1]) / 2


def t_log_density(z, df):
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df * np.pi) / 2
    return constant - (df + 1) / 2 * np.log1p(z * z / df)


def t_line(x, y, df):
    """The log posterior of (height at the mean of x, slope, log scale) under t errors and default priors."""

    def log_density(height, slope, log_scale):
        return sum(
            t_log_density((value - height - slope * place) * np.exp(-log_scale), df) - log_scale
            for place, value in zip(x - x.mean(), y, strict=True)
        )

    return log_density


def tempered_t_gibbs(y, design, df, rng, chains=40, sweeps=3000, heats=14):
    """(chain, draw, p + 1) draws of coefficients and scale under t errors and default priors.

    Gibbs sampling on the t's scale mixture, with parallel tempering over df: at the top of the ladder the
    errors are nearly normal, and there is one mode.
    """
    n, p = design.shape
    ladder = df * (30 / df) ** np.linspace(0, 1, heats)[:, None, None]
    weights, draws = np.ones((heats, chains, n)), []
    for sweep in range(sweeps):
        root = np.linalg.cholesky((design.T * weights[..., None, :]) @ design)
        half = np.linalg.solve(root, ((weights * y) @ design)[..., None])
        squares = (weights * y * y).sum(-1) - (half**2).sum((-1, -2))
        scale = np.sqrt(squares / rng.chisquare(n - p, squares.shape))[..., None]
        noise = scale[..., None] * rng.standard_normal(half.shape)
        state = np.concatenate([np.linalg.solve(root.swapaxes(-1, -2), half + noise)[..., 0], scale], -1)
        z = (y - state[..., :p] @ design.T) / scale
        lower = np.arange(sweep % 2, heats - 1, 2)
        gain = sum(
            sign * t_log_density(z[lower + i], ladder[lower + j]).sum(-1)
            for i, j, sign in [(0, 1, 1), (1, 0, 1), (0, 0, -1), (1, 1, -1)]
        )
        swap = (gain > -rng.exponential(size=gain.shape))[..., None]
        for part in (state, z):
            part[lower], part[lower + 1] = (
                np.where(swap, part[lower + 1], part[lower]),
                np.where(swap, part[lower], part[lower + 1]),
            )
        weights = rng.chisquare(ladder + 1, z.shape) / (ladder + z * z)
        draws.append(state[0])
    return np.stack(draws[sweeps // 3 :], 1)
