"""The core's log posterior against SciPy's densities, and its gradient against differences."""

import numpy as np
import pytest
from scipy import integrate, stats

import robust_ext as rx
from robust_ext import priors
from robust_ext.problem import Contamination, Problem

SCALAR_PRIORS = [
    (priors.Normal(1, 2), stats.norm(1, 2)),
    (priors.StudentT(3, 1, 2), stats.t(3, 1, 2)),
    (priors.HalfNormal(2), stats.halfnorm(0, 2)),
    (priors.HalfStudentT(1, 2), stats.halfcauchy(0, 2)),
    (priors.Gamma(2, 3), stats.gamma(2, scale=1 / 3)),
    (priors.InverseGamma(2, 3), stats.invgamma(2, scale=3)),
    (priors.LogNormal(0.5, 2), stats.lognorm(2, scale=np.exp(0.5))),
    (priors.Uniform(0.1, 5), stats.uniform(0.1, 4.9)),
    (priors.Normal(0, 1).truncated(0.2, 4), stats.truncnorm(0.2, 4)),
]
CORRELATIONS = {1: [], 2: [0.4], 3: [0.4, -0.2, 0.3]}


def problem(k=1, n=9, family=None, prior=None, scale=None, **options):
    rng = np.random.default_rng(0)
    table = np.column_stack([np.ones(n), 3 + rng.standard_normal((n, 1 + k))])
    if not isinstance(prior, priors.MultivariateNormal):
        prior = (prior or priors.Flat(),) * (2 * k)
    scale = priors.Jeffreys() if scale is None else scale
    return Problem(table, k, True, family or rx.StudentT(4), prior, scale, **options)


def draw(model):
    """A point inside every prior used here."""
    k = model.n_responses
    parts = [np.linspace(0.4, 0.9, 2 * k), [*np.linspace(0.8, 1.5, k), *CORRELATIONS[k]], [5.0]]
    return np.concatenate(
        [part[: block.stop - block.start] for part, block in zip(parts, model.blocks, strict=True)]
    )


def assert_gradient(model):
    point = draw(model)
    steps = 1e-6 * np.eye(model.size)
    differences = (model.log_posterior(point + steps) - model.log_posterior(point - steps)) / 2e-6
    np.testing.assert_allclose(
        model.log_posterior(point, gradient=True)[1][0], differences, rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize(("prior", "reference"), SCALAR_PRIORS, ids=[repr(pair[0]) for pair in SCALAR_PRIORS])
def test_scalar_priors(prior, reference):
    model = problem(prior=prior, scale=prior.truncated(low=0))
    point = draw(model)
    expected = reference.logpdf(point).sum() - reference.logsf(0)
    assert model.log_prior(point)[0] == pytest.approx(expected, rel=1e-12)
    assert_gradient(model)


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("family", [rx.Normal(), rx.StudentT(5), rx.StudentT()], ids=repr)
@pytest.mark.parametrize("known", [False, True])
def test_likelihood_with_weights_scales_and_offsets(k, family, known):
    rng = np.random.default_rng(1)
    weights, relative = rng.choice([0, 0.5, 1, 3], 300), rng.uniform(0.5, 2, 300)
    offset, scale = rng.standard_normal((300, k)), 0.5 + np.eye(k) if known else None
    model = problem(k, 300, family, scale=scale, weights=weights, relative_scale=relative, offset=offset)
    point = draw(model)
    coefficients, scatter, _ = model.split(point)
    residuals = (model.table[:, 2:] - offset - model.table[:, :2] @ coefficients.T) / relative[:, None]
    errors = (
        stats.multivariate_normal(cov=scatter)
        if family == rx.Normal()
        else stats.multivariate_t(None, scatter, 5)
    )
    rows = errors.logpdf(residuals) - k * np.log(relative)
    np.testing.assert_allclose(model.log_likelihood(point)[0], rows, rtol=1e-11)
    np.testing.assert_allclose(model.log_likelihood(point, [7, 2])[0], rows[[7, 2]], rtol=1e-11)
    squares = (residuals * np.linalg.solve(scatter, residuals.T).T).sum(1)
    np.testing.assert_allclose(model.distances(point)[0] ** 2, squares, rtol=1e-9)
    assert model.log_posterior(point) - model.log_prior(point) == pytest.approx(weights @ rows, rel=1e-11)
    assert_gradient(model)


@pytest.mark.parametrize("family", [rx.Normal(), rx.StudentT(5)], ids=repr)
def test_contaminated_rows(family):
    weights = np.array([1, 3, 1, 0.25, 1, 1, 1, 1, 1])
    base = problem(family=family, weights=weights)
    point = draw(base)
    main = base.log_likelihood(point)[0]
    other = stats.cauchy(point[0] + point[1] * base.table[:, 1], 3 * point[2]).logpdf(base.table[:, 2])
    swapped = base.refit(contamination=Contamination(rx.Cauchy(), 9, rows=(1, 3)))
    gain = (other - main)[1] + 0.25 * (other - main)[3]
    assert swapped.log_posterior(point) - base.log_posterior(point) == pytest.approx(gain)
    mixed = base.refit(contamination=Contamination(rx.Cauchy(), 9, eps=0.2))
    gain = weights @ np.log(0.8 + 0.2 * np.exp(other - main))
    assert mixed.log_posterior(point) - base.log_posterior(point) == pytest.approx(gain)
    assert_gradient(swapped)
    assert_gradient(mixed)


def test_joint_normal_and_inverse_wishart():
    cov, scale = np.eye(6) + 0.3, np.diag([1.0, 2, 3]) + 0.5
    model = problem(
        3, prior=priors.MultivariateNormal(np.arange(6), cov), scale=priors.InverseWishart(6, scale)
    )
    point = draw(model)
    jacobian = 3 * np.log(2) + 3 * np.log(point[6:9]).sum()
    expected = stats.multivariate_normal(np.arange(6), cov).logpdf(point[:6]) + jacobian
    expected += stats.invwishart(6, scale).logpdf(model.split(point)[1])
    assert model.log_prior(point)[0] == pytest.approx(expected, rel=1e-12)
    assert_gradient(model)


@pytest.mark.parametrize("eta", [1, 2.5])
def test_lkj_is_normalised(eta):
    model = problem(3, scale=priors.LKJ(eta, priors.HalfNormal(2)))
    point = draw(model)
    # Given two correlations a and b, the third ranges over a b +- sqrt((1 - a^2)(1 - b^2)).
    edge, middle = (integrate.quad(lambda r, e=e: (1 - r * r) ** e, -1, 1)[0] for e in (eta - 0.5, eta - 1))
    determinant = np.linalg.det(model.split(point)[1]) / point[6:9].prod() ** 2
    expected = (eta - 1) * np.log(determinant) - np.log(edge**2 * middle)
    expected += stats.halfnorm(0, 2).logpdf(point[6:9]).sum()
    assert model.log_prior(point)[0] == pytest.approx(expected, rel=1e-8)
    assert_gradient(model)


def test_points_outside_the_support():
    model = problem(3, family=rx.StudentT())
    points = np.tile(draw(model), (5, 1))
    points[1, 7], points[2, 9:12], points[3, -1], points[4, 0] = -1, (0.9, 0.9, -0.9), 0.5, np.nan
    values, gradients = model.log_posterior(points, gradient=True)
    assert np.isfinite(values[0])
    assert (values[1:] == -np.inf).all()
    assert not gradients[1:].any()


def test_join_undoes_split():
    model = problem(3, family=rx.StudentT())
    np.testing.assert_allclose(model.join(*model.split(draw(model))), draw(model))
