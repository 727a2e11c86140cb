"""Every sampler against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import robust_ext as rx
from robust_ext import priors

from .oracles import (
    Grid,
    NormalRegression,
    assert_evidence,
    assert_mean,
    assert_quantiles,
    cells,
    t_log_density,
)

every_method = pytest.mark.parametrize("method", ["auto", "independence", "hmc", "random-walk"])


def regression(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return 1 + X @ rng.standard_normal(p) + rng.standard_normal(n), X


def assert_normal_regression(post, y, X):
    exact = NormalRegression(y, np.column_stack([np.ones(len(y)), X]))
    for j in np.unique(np.linspace(0, X.shape[1], 5).astype(int)):
        assert_quantiles(post.draws[..., j], exact.coefficients[j].ppf)
    assert_quantiles(post["scale"] ** 2, exact.variance.ppf)
    assert_evidence(post, exact.log_evidence)


@every_method
@pytest.mark.parametrize(("n", "p"), [(3, 1), (6, 3), (21, 3), (3000, 6)])
def test_normal_regression(n, p, method):
    y, X = regression(n, p)
    assert_normal_regression(rx.EllipticalModel(y, X, family=rx.Normal()).fit(seed=1, method=method), y, X)


@pytest.mark.parametrize(("n", "p"), [(200, 50), (1000, 300), (53, 50)])
def test_wide_normal_regression(n, p):
    y, X = regression(n, p)
    assert_normal_regression(rx.EllipticalModel(y, X, family=rx.Normal()).fit(seed=2), y, X)


def test_rows_that_are_not_compressed_give_the_same_posterior():
    """ExponentialPower(0) is the normal, by the general path: tiles, chunks and threads."""
    y, X = regression(40_000, 4)
    post = rx.EllipticalModel(y, X, family=rx.ExponentialPower(0)).fit(seed=3, ess=600, threads=2)
    assert_normal_regression(post, y, X)


@every_method
@pytest.mark.parametrize(("table", "df"), [("newcomb", 4), ("newcomb", 1), ("darwin", 1)])
def test_t_location(table, df, method):
    y = getattr(rx.datasets, table)().to_numpy()[:, 0]
    middle, spread = np.median(y), stats.iqr(y)
    grid = Grid(
        lambda m, s: sum(t_log_density((value - m) * np.exp(-s), df) - s for value in y),
        cells(middle - 3 * spread, middle + 3 * spread, 500),
        np.log(spread) + cells(-4, 2, 200),
    )
    post = rx.EllipticalModel(y, family=rx.StudentT(df)).fit(seed=4, method=method)
    assert_mean(post["Intercept"], grid.mean(grid.points[0]))
    assert_mean((post["Intercept"] - middle) ** 2, grid.mean((grid.points[0] - middle) ** 2))
    assert_mean(post["scale"], grid.mean(np.exp(grid.points[1])))
    assert_evidence(post, grid.log_evidence)


@every_method
def test_default_family_learns_df(method):
    y = rx.datasets.darwin().to_numpy()[:, 0]
    prior = stats.gamma(2, scale=10)

    def log_density(location, log_scale, log_excess):
        df = 1 + np.exp(log_excess)
        rows = sum(t_log_density((value - location) * np.exp(-log_scale), df) - log_scale for value in y)
        return rows + prior.logpdf(df) - prior.logsf(1) + log_excess

    grid = Grid(log_density, cells(-50, 90, 100), cells(1, 5.5, 60), cells(-8, 5.5, 70))
    post = rx.EllipticalModel(y).fit(seed=5, method=method)
    assert_mean(post["Intercept"], grid.mean(grid.points[0]))
    assert_mean(np.log(post["scale"]), grid.mean(grid.points[1]))
    assert_mean(np.log(post["df"] - 1), grid.mean(grid.points[2]))
    assert_evidence(post, grid.log_evidence, slack=1e-3)


@every_method
@pytest.mark.parametrize(
    ("family", "kernel"),
    [(rx.Laplace(), lambda z: -np.abs(z) - np.log(2)), (rx.LogPareto(), rx.LogPareto().logpdf)],
    ids=["Laplace", "LogPareto"],
)
def test_kinked_densities(family, kernel, method):
    y = rx.datasets.darwin().to_numpy()[:, 0]
    grid = Grid(
        lambda m, s: sum(kernel((value - m) * np.exp(-s)) - s for value in y),
        cells(-60, 100, 600),
        cells(1, 5.5, 250),
    )
    post = rx.EllipticalModel(y, family=family).fit(seed=6, method=method)
    assert_mean(post["Intercept"], grid.mean(grid.points[0]))
    assert_mean(np.log(post["scale"]), grid.mean(grid.points[1]))
    assert_evidence(post, grid.log_evidence, slack=1e-3)


@every_method
def test_more_coefficients_than_rows_with_a_joint_prior(method):
    y, X = regression(4, 7)
    cov = 0.5 + np.eye(7)
    prior = priors.MultivariateNormal(np.ones(7), cov)
    model = rx.EllipticalModel(y, X, family=rx.Normal(), intercept=False, prior=prior, scale=0.3)
    marginal = X @ cov @ X.T + 0.09 * np.eye(4)
    gain = cov @ X.T @ np.linalg.inv(marginal)
    mean, variance = 1 + gain @ (y - X.sum(1)), (cov - gain @ X @ cov).diagonal()
    post = model.fit(seed=7, method=method)
    for j in range(7):
        assert_quantiles(post.draws[..., j], stats.norm(mean[j], np.sqrt(variance[j])).ppf)
    assert_evidence(post, stats.multivariate_normal(X.sum(1), marginal).logpdf(y))


@every_method
@pytest.mark.parametrize("low", [-1.0, 0.2, 3.0])
def test_a_bounded_prior_truncates(low, method):
    y = np.array([-0.3, 0.1, 0.4, 0.6])
    model = rx.EllipticalModel(y, family=rx.Normal(), prior=priors.Uniform(low, 4), scale=1)
    exact = stats.truncnorm((low - 0.2) / 0.5, 3.8 / 0.5, 0.2, 0.5)
    assert_quantiles(model.fit(seed=8, method=method)["Intercept"], exact.ppf)


def test_a_far_outlier_does_not_swamp_a_known_scale():
    y = np.append(np.linspace(-1, 1, 24), 1e10)
    post = rx.EllipticalModel(y, family=rx.Normal(), scale=1).fit(seed=9)
    assert_quantiles(post["Intercept"], stats.norm(y.mean(), 0.2).ppf)


@every_method
@pytest.mark.parametrize("wishart", [False, True])
def test_multivariate_normal_regression(wishart, method):
    n, k, rng = 14, 3, np.random.default_rng(0)
    x = rng.standard_normal(n)
    Y = (rng.standard_normal((n, k)) + rng.standard_normal((n, 1)) + x[:, None]) * [1, 30, 0.1]
    design = np.column_stack([np.ones(n), x])
    estimate = np.linalg.lstsq(design, Y, rcond=None)[0]
    prior_df, prior_scale = (5, np.diag([2.0, 500, 0.05])) if wishart else (0, np.zeros((k, k)))
    df, squares = prior_df + n - 2, prior_scale + (Y - design @ estimate).T @ (Y - design @ estimate)
    scale = priors.InverseWishart(prior_df, prior_scale) if wishart else None
    model = rx.EllipticalModel(Y, x, family=rx.Normal(), scale=scale)
    post = model.fit(seed=10, method=method)
    coefficients, scatter, _ = model.problem.split(post.draws)
    for j in range(k):
        spread = np.sqrt(squares[j, j] / (df - k + 1) * np.linalg.inv(design.T @ design)[1, 1])
        assert_quantiles(coefficients[..., j, 1], stats.t(df - k + 1, estimate[1, j], spread).ppf)
        assert_quantiles(scatter[..., j, j], stats.invgamma((df - k + 1) / 2, scale=squares[j, j] / 2).ppf)
        assert_mean(scatter[..., 0, j], squares[0, j] / (df - k - 1))
    if wishart:
        evidence = (
            special.multigammaln(df / 2, k)
            - special.multigammaln(prior_df / 2, k)
            + (prior_df * np.linalg.slogdet(prior_scale)[1] - df * np.linalg.slogdet(squares)[1]) / 2
            - k / 2 * (np.linalg.slogdet(design.T @ design)[1] + (n - 2) * np.log(np.pi))
        )
        assert_evidence(post, evidence)


def test_twenty_responses():
    n, k = 120, 20
    rng = np.random.default_rng(0)
    Y = rng.standard_normal((n, k)) + rng.standard_normal((n, 1))
    model = rx.EllipticalModel(Y, family=rx.Normal())
    scatter = model.problem.split(model.fit(seed=11, ess=500).draws)[1]
    squares = np.cov(Y.T) * (n - 1)
    for i, j in [(0, 0), (0, 19), (7, 11), (19, 19)]:
        assert_mean(scatter[..., i, j], squares[i, j] / (n - k - 2))


@pytest.mark.parametrize(
    "family",
    [
        rx.StudentT(),
        rx.ExponentialPower(0.2),
        rx.RamsayNovick(0.03, 2),
        rx.ExtendedPower(8, 0.5),
        rx.LogPareto(),
        rx.ContaminatedNormal(0.05, 9),
        rx.Slash(4),
        rx.Logistic(),
        rx.Laplace(),
        rx.Cauchy(),
    ],
    ids=repr,
)
def test_scatter_of_clean_normal_data(family):
    """It is the truth times the factor that best fits the family to a normal, found here by quadrature."""
    n, truth = 4000, np.array([[1, 1.2, 0], [1.2, 4, -0.1], [0, -0.1, 0.25]])
    Y = np.random.default_rng(0).multivariate_normal([1, 2, 3], truth, n)
    model = rx.EllipticalModel(Y, family=family)
    _, scatter, shapes = model.problem.split(model.fit(seed=12, ess=400).draws)
    member = family.with_shapes(**dict(zip(family.learned, shapes.mean((0, 1)), strict=True)))
    u, factors = stats.chi2(3).ppf(cells(0, 1, 2000)) / 2, np.exp(cells(-4, 2, 600))
    fits = [member.log_generator(u / factor, dim=3).mean() - 1.5 * np.log(factor) for factor in factors]
    sds = np.sqrt(truth.diagonal())
    misfit = (scatter.mean((0, 1)) / factors[np.argmax(fits)] - truth) / np.outer(sds, sds)
    assert np.abs(misfit).max() < 5 * np.sqrt(3 / n)
