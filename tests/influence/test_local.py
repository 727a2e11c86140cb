import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext.influence import summarize

from .exact import PAPER_SAMPLE, Location, normal_fit, normal_rows, paper_model, within

FAMILIES = [
    (rx.Normal(), stats.norm.logpdf),
    (rx.StudentT(15), stats.t(15).logpdf),
    (rx.Laplace(), stats.laplace.logpdf),
    (rx.Cauchy(), stats.cauchy.logpdf),
]


@pytest.mark.parametrize("size", [3, 4], ids=["clean", "contaminated"])
@pytest.mark.parametrize(("family", "log_density"), FAMILIES, ids=[repr(each) for each, _ in FAMILIES])
def test_the_papers_model_matches_quadrature(family, log_density, size):
    sample = PAPER_SAMPLE[:size]
    estimates, log_factors, value = Location(log_density).local_influence(sample)
    post = paper_model(sample, family).fit(ess=8000, seed=1)
    local = rx.InfluenceAnalyzer(post).local_influence()
    sd = post.draws.std()
    assert within(local.estimates["Intercept"], estimates, sd * (local.errors["Intercept"] + 0.011))
    assert within(local.log_bayes_factor, log_factors, local.log_bayes_factor_error)
    assert within(local.value, value, local.error)
    assert local.relative.iloc[0] == pytest.approx(abs(local.value.iloc[0] / post.draws.mean()))
    assert local.standardized.iloc[0] == pytest.approx(local.value.iloc[0] / sd)


def test_the_outlier_is_refitted_because_reweighting_gets_it_wrong():
    post = paper_model(PAPER_SAMPLE, rx.Normal()).fit(seed=2)
    local = rx.InfluenceAnalyzer(post).local_influence()
    assert local.refitted[3]
    assert local.estimates.iloc[3, 0] == pytest.approx(0.8043, abs=0.03)
    assert local.relative.iloc[0] == pytest.approx(7.42e25, rel=0.1)
    assert local.shares.iloc[3, 0] == pytest.approx(1)
    with pytest.warns(rx.RobustWarning, match="unreliable"):
        naive = rx.InfluenceAnalyzer(post, refit="never").local_influence()
    assert naive.estimates.iloc[3, 0] < 0.7


def test_more_draws_give_smaller_errors_even_when_they_are_thinned():
    sample = PAPER_SAMPLE[:3]
    estimates, _, value = Location(stats.norm.logpdf).local_influence(sample)
    local = rx.InfluenceAnalyzer(paper_model(sample, rx.Normal()).fit(ess=600_000, seed=5)).local_influence()
    assert local.errors.to_numpy().max() < 0.004
    assert local.estimates["Intercept"].to_numpy() == pytest.approx(estimates, abs=0.004)
    assert within(local.value, value, local.error)


def test_normal_errors_match_closed_forms_at_the_defaults(classic):
    estimates, log_factors, _, _ = normal_rows(classic.X, classic.y, classic.relative_scale)
    post = classic.fit(seed=3)
    local = rx.InfluenceAnalyzer(post).local_influence()
    assert np.abs((local.estimates - estimates) / post.draws.std(axis=(0, 1))).to_numpy().max() < 0.2
    assert np.abs(local.log_bayes_factor - log_factors).max() < 0.2
    precisions = None if classic.relative_scale is None else classic.relative_scale**-2
    value = np.exp(log_factors) @ (estimates - normal_fit(classic.X, classic.y, precisions)[0])
    assert within(local.value, value, local.error)


def test_any_family_can_contaminate():
    exact = Location(stats.norm.logpdf).local_influence(PAPER_SAMPLE[:3], standard=stats.t(2), ratio=3)
    influence = rx.InfluenceAnalyzer(paper_model(PAPER_SAMPLE[:3], rx.Normal()).fit(ess=8000, seed=4))
    local = influence.local_influence(rx.StudentT(2), ratio=3)
    assert within(local.log_bayes_factor, exact[1], local.log_bayes_factor_error)
    assert within(local.value, exact[2], local.error)


def test_it_is_the_derivative_of_the_mixtures_mean():
    y = rx.datasets.darwin().to_numpy()[:, 0]
    influence = rx.InfluenceAnalyzer(rx.EllipticalModel(y, family=rx.StudentT(4)).fit(ess=8000, seed=5))
    local = influence.local_influence(eps=1e-5)
    assert within(local.finite_shift / 1e-5, local.value, local.error)
    assert (local.error < 0.1 * local.value.abs()).all()


@pytest.mark.parametrize("size", [3, 4])
def test_a_finite_contamination_matches_quadrature(size):
    sample, exact = PAPER_SAMPLE[:size], Location(stats.norm.logpdf)
    local = rx.InfluenceAnalyzer(paper_model(sample, rx.Normal()).fit(seed=6)).local_influence(eps=0.1)
    shift = exact.mixture_mean(sample, 0.1) - exact.mean(exact.joint(sample))
    assert within(local.finite_shift, shift, local.finite_shift_error)


def test_a_bayes_factor_past_the_largest_float_stays_in_logs():
    y = np.append(stats.norm.ppf(np.linspace(0.03, 0.97, 20)), 80)
    post = rx.EllipticalModel(y, family=rx.Normal(), scale=1).fit(seed=7)
    local = rx.InfluenceAnalyzer(post).local_influence()
    exact = 80**2 / 2 * (1 / 1.05 - 1 / 10.05) - np.log(10.05 / 1.05) / 2
    assert local.log_bayes_factor[20] == pytest.approx(exact, abs=0.1)
    assert local.value.iloc[0] == -np.inf
    assert local.log_value.iloc[0] == pytest.approx(exact + np.log(80 / 21 - 8 / 20.1), abs=0.1)
    assert local.shares.iloc[20, 0] == pytest.approx(-1)


def test_a_weight_is_that_many_copies_and_weight_zero_is_no_row():
    y, weights = np.array([0.1, -0.7, 1.2, 0.5, 4.0, 1e6]), np.array([3, 2, 1, 4, 1, 0])
    rows = np.repeat(np.arange(6), weights)
    estimates, log_factors, _, _ = normal_rows(np.ones((len(rows), 1)), y[rows])
    post = rx.EllipticalModel(y, family=rx.Normal(), weights=weights).fit(ess=8000, seed=8)
    local = rx.InfluenceAnalyzer(post).local_influence()
    assert within(local.log_bayes_factor[rows], log_factors, local.log_bayes_factor_error[rows])
    value = np.exp(log_factors) @ (estimates - normal_fit(np.ones((len(rows), 1)), y[rows])[0])
    assert within(local.value, value, local.error)
    assert not local.refitted[5]
    assert (local.shares.loc[5] == 0).all()


def test_functions_of_the_draws(stackloss):
    post = stackloss.fit(seed=9)
    plain = rx.InfluenceAnalyzer(post).local_influence()
    of = {"sum": lambda d: d["Air_Flow"] + d[:, 2], "own": "scale", "pair": lambda d: d[..., :2]}
    local = rx.InfluenceAnalyzer(post, of=of).local_influence()
    assert list(local.value.index) == ["sum", "own", "pair[0]", "pair[1]"]
    expected = plain.estimates["Air_Flow"] + plain.estimates["Water_Temp"]
    assert np.abs(local.estimates["sum"] - expected).max() < 0.05
    assert within(local.value["own"], plain.value["scale"], local.error["own"])


def test_the_summary_skips_negligible_refits_and_keeps_the_sum():
    rng = np.random.default_rng(10)
    y = np.append(rng.normal(size=60), [40, 55, -70, 90, 200])
    post = rx.EllipticalModel(y, family=rx.StudentT(3)).fit(seed=10)
    local = rx.InfluenceAnalyzer(post).local_influence()
    summary = summarize(post.model.problem, post.sample, seed=post.seed)
    assert summary.refits < local.refitted.sum()
    np.testing.assert_allclose(summary.value, local.value, rtol=1e-3)


def test_results_repeat_on_any_number_of_threads():
    rng = np.random.default_rng(11)
    post = rx.EllipticalModel(rng.standard_t(2, 1500), rng.normal(size=(1500, 2)), rx.Normal()).fit(seed=11)
    one, many = (rx.InfluenceAnalyzer(post, threads=threads).local_influence() for threads in (1, 3))
    pd.testing.assert_frame_equal(one.estimates, many.estimates, check_exact=True)
    pd.testing.assert_series_equal(one.error, many.error, check_exact=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"contaminant": rx.StudentT()}, ValueError, "fixed shapes"),
        ({"contaminant": "normal"}, TypeError, "contaminant"),
        ({"ratio": 0}, ValueError, "ratio"),
        ({"eps": 1.5}, ValueError, "eps"),
        ({"of": "Airflow"}, ValueError, "did you mean 'Air_Flow'"),
        ({"of": 3}, TypeError, "of must be"),
        ({"of": []}, ValueError, "no quantities"),
        ({"of": lambda d: d.mean()}, ValueError, "one value or one row for each"),
        ({"of": lambda d: d["scale"] * np.nan}, ValueError, "finite"),
    ],
)
def test_bad_arguments_are_named(stackloss, options, error, message):
    with pytest.raises(error, match=message):
        rx.InfluenceAnalyzer(stackloss.fit(seed=0)).local_influence(**options)
