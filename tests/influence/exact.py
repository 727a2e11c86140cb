"""Independent answers for the influence measures: closed forms and dense quadrature."""

import numpy as np
from scipy import special, stats

import robust_ext as rx

PAPER_SAMPLE = np.array([0.5375, 1.0945, 1.4222, -5.0])
PAPER_SCALE = 0.2**0.5


def paper_model(sample, family):
    return rx.EllipticalModel(sample, family=family, prior=rx.priors.Normal(0.5, 1), scale=PAPER_SCALE)


def within(found, expected, error):
    """To six Monte Carlo errors, which are themselves estimated from only 16 batches."""
    found, expected, error = (np.asarray(each, dtype=float) for each in (found, expected, error))
    return bool(np.all(np.abs(found - expected) <= 6 * error + 1e-9))


def normal_fit(x, y, precisions=None, count=None):
    """Posterior means (coefficients, scale) and the log evidence, for flat and 1/scale priors."""
    precisions = np.ones(len(y)) if precisions is None else precisions
    root = np.sqrt(precisions)
    coefficients = np.linalg.lstsq(x * root[:, None], y * root, rcond=None)[0]
    squares = precisions @ (y - x @ coefficients) ** 2
    df = (len(y) if count is None else count) - x.shape[1]
    scale = np.sqrt(squares / 2) * np.exp(special.gammaln((df - 1) / 2) - special.gammaln(df / 2))
    log_determinant = np.linalg.slogdet(x.T * precisions @ x)[1]
    evidence = special.gammaln(df / 2) - df / 2 * np.log(np.pi * squares) - log_determinant / 2
    return np.append(coefficients, scale), evidence


def normal_rows(x, y, relative_scale=None):
    """Under normal errors, for every row: T_j, log r_j, the means without it, and its LOO term."""
    base = np.ones(len(y)) if relative_scale is None else relative_scale**-2.0
    evidence = normal_fit(x, y, base)[1]
    swapped, log_factors, deleted, terms = [], [], [], []
    for row in range(len(y)):
        alone = np.arange(len(y)) == row
        means, other = normal_fit(x, y, np.where(alone, base / 10, base))
        swapped.append(means)
        log_factors.append(other - evidence - np.log(10) / 2)
        means, other = normal_fit(x[~alone], y[~alone], base[~alone])
        deleted.append(means)
        terms.append(evidence - other + np.log(base[row]) / 2)
    return tuple(map(np.array, (swapped, log_factors, deleted, terms)))


class Location:
    """The paper's model on a grid: a known scale, and the prior N(0.5, 1)."""

    grid = np.linspace(-25, 25, 50_001)

    def __init__(self, log_density):
        self.log_density = log_density
        self.log_prior = stats.norm(0.5, 1).logpdf(self.grid)

    def row(self, y):
        return self.log_density((y - self.grid) / PAPER_SCALE) - np.log(PAPER_SCALE)

    def wide(self, y, standard=stats.norm, ratio=10):
        return standard.logpdf((y - self.grid) / PAPER_SCALE / ratio**0.5) - np.log(PAPER_SCALE * ratio**0.5)

    def joint(self, sample):
        return self.log_prior + sum(map(self.row, sample))

    def mean(self, logs):
        return special.softmax(logs, axis=-1) @ self.grid

    def local_influence(self, sample, **contaminant):
        """T_j, log r_j and LI."""
        base = self.joint(sample)
        swapped = np.array([base - self.row(y) + self.wide(y, **contaminant) for y in sample])
        log_factors = special.logsumexp(swapped, axis=1) - special.logsumexp(base)
        estimates = self.mean(swapped)
        return estimates, log_factors, np.exp(log_factors) @ (estimates - self.mean(base))

    def mixture_mean(self, sample, eps):
        rows = (np.logaddexp(np.log1p(-eps) + self.row(y), np.log(eps) + self.wide(y)) for y in sample)
        return self.mean(self.log_prior + sum(rows))
