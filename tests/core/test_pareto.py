import arviz
import numpy as np
import pytest
import xarray
from scipy.special import logsumexp

from robust_ext._core.pareto import tail_shape

LOG_WEIGHTS = {
    "bounded": lambda rng, n: np.log(rng.random(n)),
    "light": lambda rng, n: 0.01 * rng.standard_normal(n),
    "moderate": lambda rng, n: 0.5 * rng.exponential(size=n) - 5000,
    "heavy": lambda rng, n: 3 * rng.standard_normal(n) ** 2,
    "with zeros": lambda rng, n: np.where(rng.random(n) < 0.5, -np.inf, rng.standard_normal(n)),
    "tied": lambda rng, n: rng.standard_normal(n // 2).repeat(2),
    "periodic": lambda rng, n: rng.standard_normal(n) + 5 * (np.arange(n) % 16 == 0),
}


@np.errstate(over="ignore")
def arviz_smoothing(log_weights, efficiency):
    if hasattr(arviz, "psislw"):
        return arviz.psislw(log_weights.copy(), efficiency)
    # ArviZ 1 takes log likelihoods, and negates them.
    return xarray.DataArray(-log_weights, dims="draw").azstats.psislw(dim="draw", r_eff=efficiency)


@pytest.mark.parametrize(("n", "efficiency"), [(100, 1), (3600, 1), (10_000, 0.25)])
@pytest.mark.parametrize("kind", LOG_WEIGHTS)
def test_agrees_with_arviz(kind, n, efficiency):
    log_weights = LOG_WEIGHTS[kind](np.random.default_rng(n), n)
    expected, k = arviz_smoothing(log_weights, efficiency)
    smoothed = log_weights.copy()
    assert tail_shape(smoothed, efficiency) == pytest.approx(float(k), abs=1e-8)
    np.testing.assert_array_equal(smoothed, log_weights)
    tail_shape(smoothed, efficiency, smooth=True)
    smoothed -= logsumexp(smoothed)
    if kind == "tied":
        smoothed, expected = np.sort(smoothed), np.sort(expected)
    np.testing.assert_allclose(smoothed, expected, atol=1e-7)


@pytest.mark.parametrize("k", [0.2, 0.7, 1.5])
def test_recovers_the_shape_of_a_pareto_tail(k):
    log_weights = k * np.random.default_rng(0).exponential(size=250_000)
    assert tail_shape(log_weights) == pytest.approx(k, abs=4 * (1 + k) / np.sqrt(1500))


def test_equal_weights_have_no_tail():
    assert tail_shape(np.full(1000, 3.0)) == 0
    assert tail_shape(3 + 1e-15 * np.random.default_rng(0).standard_normal(1000)) == 0


@pytest.mark.parametrize(
    "log_weights",
    [
        np.zeros(0),
        np.arange(10.0),
        np.full(1000, -np.inf),
        np.r_[np.full(999, -np.inf), 0],
        np.r_[np.zeros(999), np.nan],
        np.r_[np.zeros(999), np.inf],
        np.arange(1000.0) * 1e297,
    ],
)
def test_weights_without_a_tail_to_fit_are_unreliable_and_unchanged(log_weights):
    smoothed = log_weights.copy()
    assert tail_shape(smoothed, smooth=True) == np.inf
    np.testing.assert_array_equal(smoothed, log_weights)
