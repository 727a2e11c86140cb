import numpy as np
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext import runtime
from robust_ext._core.reweight import Sweep
from robust_ext.problem import Contamination


@pytest.mark.parametrize("contaminated", [False, True])
@pytest.mark.parametrize(("n", "k", "draws"), [(7, 1, 5), (300, 1, 203), (129, 3, 70)])
def test_tiles_match_scipy(n, k, draws, contaminated):
    rng = np.random.default_rng(n)
    problem = rx.EllipticalModel(rng.normal(size=(n, k)), rng.normal(size=n), rx.StudentT()).problem
    coefficients, scales, df = (
        rng.normal(size=(draws, k, 2)) / 5,
        rng.uniform(1, 2, draws),
        rng.uniform(2, 9, draws),
    )
    scatters = scales[:, None, None] * (np.eye(k) + 0.3)
    powers, features = rng.uniform(-1, 1, n), rng.normal(size=(draws, 3))
    expected = np.empty((n, draws))
    for i, scatter in enumerate(scatters):
        residuals = problem.table[:, 2:] - problem.table[:, :2] @ coefficients[i].T
        other = stats.multivariate_normal(np.zeros(k), 10 * scatter).logpdf(residuals) * contaminated
        expected[:, i] = powers * (
            other - stats.multivariate_t(np.zeros(k), scatter, df[i]).logpdf(residuals)
        )
    contaminant = Contamination(rx.Normal(), 10).generator(k) if contaminated else None
    with runtime.workers(2) as workers:
        points = problem.join(coefficients, scatters, df[:, None])
        sweep = Sweep(problem.pointwise_target(workers), points, powers, contaminant, workers)
        np.testing.assert_allclose(sweep.log_weights(), expected, atol=1e-8)
        sums, (unit, squares, logs) = sweep.sums(features, 4)
    weights = np.exp(expected - unit[:, None])
    np.testing.assert_allclose(sums.sum(axis=0), weights @ features, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(
        sums[0], weights[:, : draws // 4] @ features[: draws // 4], rtol=1e-6, atol=1e-6
    )
    np.testing.assert_allclose(squares, (weights**2).sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(logs, np.log(weights).sum(axis=1), atol=1e-6)
