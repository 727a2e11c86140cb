import arviz
import numpy as np
import pytest
from scipy.signal import lfilter

from robust_ext._core.diagnostics import effective_draws, statistics
from robust_ext._core.workers import Workers


def autoregressive(rng, shape, rho):
    return lfilter([1], [1, -rho], rng.standard_normal(shape))


def rejecting(rng, shape):
    last_accepted = np.maximum.accumulate(np.arange(shape[1]) * (rng.random(shape) < 0.6), axis=1)
    return np.take_along_axis(rng.standard_t(3, shape), last_accepted, axis=1)


SERIES = {
    "independent": lambda rng, shape: rng.standard_normal(shape),
    "slow": lambda rng, shape: autoregressive(rng, shape, 0.95),
    "antithetic": lambda rng, shape: autoregressive(rng, shape, -0.7),
    "wandering": lambda rng, shape: autoregressive(rng, shape, 1),
    "rejecting": rejecting,
    "rounded": lambda rng, shape: np.round(3 * rng.standard_normal(shape)),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "far from zero": lambda rng, shape: 1e6 + rng.standard_normal(shape),
    "apart": lambda rng, shape: rng.standard_normal(shape) + 1e4 * np.arange(shape[0])[:, None],
    "unequal spread": lambda rng, shape: rng.standard_normal(shape) * (1 + np.arange(shape[0])[:, None]),
}


def row(series):
    return statistics(np.ascontiguousarray(series[..., None], dtype=float))[0]


def tail_ess(series):
    """ArviZ's interpolation can round a quantile to just under the tied draws that it equals."""
    cuts = np.quantile(series, [0.05, 0.95], method="lower")
    return min(arviz.ess((series <= cut).astype(float), method="mean") for cut in cuts)


@pytest.mark.parametrize("shape", [(4, 1000), (3, 1501), (2, 37), (4, 9), (2, 20_000)], ids=str)
@pytest.mark.parametrize("kind", SERIES)
def test_agrees_with_arviz(kind, shape):
    x = SERIES[kind](np.random.default_rng(shape), shape)
    expected = [
        x.mean(),
        x.std(ddof=1),
        *np.quantile(x, [0.5, 0.025, 0.975]),
        np.ravel(arviz.mcse(x, method="mean"))[0],
        arviz.ess(x, method="bulk"),
        tail_ess(x),
        arviz.rhat(x),
    ]
    np.testing.assert_allclose(row(x), expected, rtol=1e-8, atol=1e-12)
    assert effective_draws(x) == pytest.approx(arviz.ess(x, method="mean"), rel=1e-8)


def test_tail_ess_is_arviz_own_without_ties():
    x = autoregressive(np.random.default_rng(0), (4, 500), 0.6)
    assert row(x)[7] == pytest.approx(arviz.ess(x, method="tail", prob=(0.05, 0.95)))


@pytest.mark.parametrize("unit", [2.0**1000, 2.0**-1000])
def test_units_scale_the_estimates_and_nothing_else(unit):
    x = rejecting(np.random.default_rng(1), (4, 300))
    np.testing.assert_allclose(row(x * unit), row(x) * np.where(np.arange(9) < 6, unit, 1), rtol=1e-12)
    assert effective_draws(x * unit) == pytest.approx(effective_draws(x))


@pytest.mark.parametrize("seed", range(30))
def test_quantiles_of_values_of_every_magnitude(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 5), rng.integers(1, 3000))
    low, high = np.sort(rng.choice([-323, -318, -300, -20, 0, 1, 20, 300], 2, replace=False))
    x = rng.choice([-1, 1], shape) * 10 ** rng.uniform(low, high, shape) + rng.choice([0, 1])
    expected = np.quantile(x, [0.5, 0.025, 0.975])
    np.testing.assert_allclose(row(x)[2:5], expected, rtol=1e-9, atol=1e-323)


def test_a_constant_series():
    np.testing.assert_array_equal(row(np.full((4, 100), 0.1)), [0.1, 0, 0.1, 0.1, 0.1, 0, 400, 400, np.nan])
    assert effective_draws(np.full((4, 100), 0.1)) == 400


def test_chains_stuck_in_different_places_have_not_converged():
    *_, bulk, _, r_hat = row(np.repeat(np.arange(4.0)[:, None], 200_000, axis=1))
    assert bulk < 10
    assert r_hat > 100


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_draw_spoils_only_its_parameter(bad):
    draws = np.random.default_rng(2).standard_normal((4, 101, 2))
    draws[2, 50, 0] = bad
    result = statistics(draws)
    assert np.isnan(result[0]).all()
    assert np.isfinite(result[1]).all()
    assert np.isnan(effective_draws(draws[..., 0].copy()))


@pytest.mark.parametrize("length", [1, 2, 3])
def test_very_short_chains_have_estimates_but_no_diagnostics(length):
    x = np.random.default_rng(3).standard_normal((4, length))
    np.testing.assert_allclose(row(x)[:3], [x.mean(), x.std(ddof=1), np.median(x)])
    assert np.isnan(row(x)[5:]).all()


def test_threads_change_nothing():
    draws = np.random.default_rng(4).standard_normal((4, 2000, 30)).cumsum(axis=1)
    with Workers(3) as workers:
        np.testing.assert_array_equal(statistics(draws, workers), statistics(draws))
