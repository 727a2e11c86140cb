import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext import EllipticalModel

NEW = pd.DataFrame({"x": [-1.0, 0.2, 4], "bar": [0.5, 1, 3], "known": [10.0, 0, -5]}, index=list("pqr"))


@pytest.fixture(scope="module")
def normal():
    """A weighted least-squares fit, and its exact distributions for the mean and for an observation."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=15), "bar": rng.uniform(0.5, 2, 15), "known": np.arange(15)})
    data["y"] = data["known"] + 2 * data["x"] + data["bar"] * rng.normal(size=15)
    model = EllipticalModel.from_formula("y ~ x", data, rx.Normal(), relative_scale="bar", offset="known")
    X = np.column_stack([np.ones(15), data["x"]]) / data[["bar"]].to_numpy()
    coefficients, [squares], *_ = np.linalg.lstsq(X, (data["y"] - data["known"]) / data["bar"], rcond=None)
    rows = np.column_stack([np.ones(3), NEW["x"]])
    centre = NEW["known"].to_numpy() + rows @ coefficients
    leverage = np.diag(rows @ np.linalg.inv(X.T @ X) @ rows.T)
    spreads = {"mean": leverage, "observation": leverage + NEW["bar"].to_numpy() ** 2}
    exact = {kind: stats.t(13, centre, np.sqrt(spread * squares / 13)) for kind, spread in spreads.items()}
    return model.fit(ess=8000, seed=0), exact


@pytest.mark.parametrize("kind", ["mean", "observation"])
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_match_the_closed_form(normal, kind, level):
    post, exact = normal[0], normal[1][kind]
    result = post.predict(NEW, kind, level)
    assert (list(result.index), list(result.columns)) == (list("pqr"), ["mean", "lower", "upper"])
    for column, probability in [("mean", 0.5), ("lower", (1 - level) / 2), ("upper", (1 + level) / 2)]:
        error = np.sqrt(probability * (1 - probability) / 5000)
        np.testing.assert_allclose(exact.cdf(result[column]), probability, atol=5 * error)


@pytest.mark.parametrize("kind", ["mean", "observation"])
def test_predictive_draws_follow_the_closed_form(normal, kind):
    post, exact = normal
    draws = post.predictive_draws(NEW, 4000, seed=1, kind=kind)
    assert draws.shape == (4000, 3)
    assert max(stats.kstest(ranks, "uniform").statistic for ranks in exact[kind].cdf(draws).T) < 0.045
    np.testing.assert_array_equal(post.predictive_draws(NEW, 4000, seed=1, kind=kind), draws)


def test_surprise_matches_the_closed_form(normal):
    post, exact = normal[0], normal[1]["observation"]
    y = exact.ppf([0.02, 0.6, 0.9])
    result = post.surprise(NEW.assign(y=y))
    np.testing.assert_allclose(result["log_density"], exact.logpdf(y), atol=0.12)
    assert list(np.sign(result["distance"])) == [-1, 1, 1]
    pd.testing.assert_frame_equal(post.surprise(NEW, y), result)
    assert post.surprise(NEW, [np.nan, 0, 0]).isna().all(axis=1).tolist() == [True, False, False]


def test_tail_probabilities_match_simulated_observations():
    y = rx.datasets.newcomb()["time"]
    post = EllipticalModel(y).fit(seed=0)
    rng = np.random.default_rng(0)
    distance = np.abs(np.array([20, 60])[:, None] - post["Intercept"].ravel()) / post["scale"].ravel()
    simulated = np.abs(rng.standard_t(post["df"].ravel(), (100, 1, distance.shape[1]))) > distance
    np.testing.assert_allclose(
        post.surprise(y=[20, 60])["tail_probability"], simulated.mean((0, 2)), rtol=0.1
    )


@pytest.mark.parametrize("family", [rx.Cauchy(), rx.StudentT(), rx.Laplace(), rx.LogPareto()], ids=repr)
def test_observation_intervals_hold_their_share_under_the_fitted_family(family):
    post = EllipticalModel(rx.datasets.newcomb(), family=family).fit(seed=0)
    ends = post.predict(kind="observation").iloc[0][["lower", "upper"]].to_numpy()
    coefficients, scatter, shapes = post.model.problem.split(post.draws.reshape(-1, len(post.names)))
    below = family.members(shapes).cdf((ends - coefficients[:, 0]) / np.sqrt(scatter[:, 0])).mean(axis=0)
    np.testing.assert_allclose(below, [0.025, 0.975], atol=0.003)


def test_several_responses_are_predicted_jointly():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = np.outer(x, [1, -2]) + rng.multivariate_normal([5, 0], [[1, 1.6], [1.6, 4]], 2000)
    post = EllipticalModel.from_formula("a + b ~ x", {"a": y[:, 0], "b": y[:, 1], "x": x}, rx.Normal()).fit(
        seed=0
    )
    result = post.predict({"x": [1, None]}, "observation")
    assert list(result["mean"].loc[0]) == pytest.approx([6, -2], abs=0.25)
    assert list((result["upper"] - result["lower"]).loc[0]) == pytest.approx([3.92, 7.84], rel=0.07)
    assert result.loc[1].isna().all()
    draws = post.predictive_draws({"x": [None, 1]}, 3000, seed=0)
    assert np.isnan(draws[:, 0]).all()
    assert np.corrcoef(draws[:, 1].T)[0, 1] == pytest.approx(0.8, abs=0.04)
    # Each value alone is ordinary; against the correlation they are not.
    scores = post.surprise({"x": 0, "a": [6.5, 6.5], "b": [3, -3]})
    np.testing.assert_allclose(
        scores["tail_probability"], stats.chi2.sf(scores["distance"] ** 2, 2), atol=1e-3
    )
    assert scores["tail_probability"][1] < 1e-3 < 0.2 < scores["tail_probability"][0]


def test_new_rows_must_bring_what_the_model_was_given(normal):
    post = normal[0]
    with pytest.raises(ValueError, match="column 'known' or pass offset="):
        post.predict(NEW[["x"]])
    with pytest.raises(ValueError, match="column 'bar' or pass relative_scale="):
        post.predict(NEW[["x", "known"]], "observation")
    given = post.predict(NEW[["x"]], "observation", offset=NEW["known"], relative_scale=[0.5, 1, 3])
    pd.testing.assert_frame_equal(given, post.predict(NEW, "observation"))
    with pytest.raises(ValueError, match="x is inf in row 'q'"):
        post.predict(NEW.assign(x=[0, np.inf, 1]))
    with pytest.raises(ValueError, match="kind must be"):
        post.predict(NEW, "new")
    with pytest.raises(ValueError, match="past the limit"):
        post.predictive_draws(NEW, 10**9)


@pytest.mark.parametrize("new", [NEW.iloc[:0], NEW.assign(x=np.nan), pl.from_pandas(NEW.assign(x=None))])
def test_no_usable_rows_give_no_numbers(normal, new):
    post = normal[0]
    for result in (
        post.predict(new, "observation"),
        post.surprise(new, 1.0),
        post.predictive_draws(new, 3).T,
    ):
        assert result.shape == (len(new), 3)
        assert np.isnan(np.asarray(result)).all()


def test_memory_does_not_grow_as_rows_times_draws():
    post = EllipticalModel.from_formula("stack_loss ~ Air_Flow", rx.datasets.stackloss(), rx.StudentT(4)).fit(
        seed=0
    )
    new = {"Air_Flow": np.linspace(50, 80, 10_000), "stack_loss": 20}
    tracemalloc.start()
    try:
        post.predict(new, "observation")
        post.surprise(new)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.1 * 10_000 * post["scale"].size * 8


def test_a_row_may_be_a_series_or_a_record(normal):
    post = normal[0]
    expected = post.predict(NEW)
    pd.testing.assert_frame_equal(post.predict(NEW.loc["q"]), expected.loc[["q"]])
    np.testing.assert_allclose(post.predict(NEW.to_dict("records")), expected)


def test_a_location_model_scores_bare_responses_and_matches_named_ones_by_name():
    data = rx.datasets.stackloss()[["Air_Flow", "stack_loss"]]
    post = EllipticalModel(data).fit(seed=0)
    expected = post.surprise().iloc[:1].to_numpy()
    swapped = data.iloc[:1, ::-1]
    for result in (
        post.surprise([80, 42]),
        post.surprise([[80, 42]]),
        post.surprise(swapped),
        post.surprise(y=swapped),
        post.surprise(swapped.iloc[0]),
    ):
        np.testing.assert_allclose(result, expected)
