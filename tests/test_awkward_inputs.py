"""Inputs of the kinds that trip up regression libraries, each with its right answer."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import EllipticalModel, priors

T4 = rx.StudentT(4)


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 20, 40).astype(float)
    return x, np.round(3 + 2 * x + 4 * rng.standard_t(4, 40))


@pytest.fixture
def frame(line):
    return pd.DataFrame(
        {"x": line[0], "y": line[1], "g": list("abcd") * 10}, index=[f"r{i}" for i in range(40)]
    )


def draws(*arguments, **options):
    return EllipticalModel(*arguments, **options).fit(seed=0, draws=600).draws


def assert_same_posterior(first, second, units=1.0):
    first, second = first.summary(), second.summary().mul(1 / np.asarray(units), axis=0)
    assert (abs(first["mean"] - second["mean"]) < 5 * np.hypot(first["mcse_mean"], second["mcse_mean"])).all()
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.2)


@pytest.mark.parametrize("family", [rx.StudentT(), T4, rx.Cauchy()], ids=repr)
def test_an_exact_line_with_one_outlier(family):
    x = np.arange(16.0)
    post = EllipticalModel(np.where(x == 7, 1000, x), x, family).fit(seed=0)
    assert post.summary().loc["x1", "median"] == pytest.approx(1, abs=0.005)
    assert "Most rows (15 of 16) fit exactly" in str(post)


@pytest.mark.parametrize("family", [rx.StudentT(), rx.Cauchy()], ids=repr)
def test_ties_leave_a_finite_scale(family):
    post = EllipticalModel([0.1] * 7 + [0.3, -0.2, 0.9], family=family).fit(seed=0)
    assert 0.01 < post["scale"].min() < np.median(post["scale"]) < 1
    assert any("ties limit the scale" in note for note in post.notes())


def test_one_value_of_a_billion_barely_moves_the_location_or_the_default_priors():
    y = np.random.default_rng(0).normal(10, 1, 50)
    clean, spoilt = (EllipticalModel(values).fit(seed=0) for values in (y, np.append(y, 1e9)))
    assert spoilt["Intercept"].mean() == pytest.approx(
        clean["Intercept"].mean(), abs=clean["Intercept"].std()
    )
    assert spoilt.model.prior_lines() == clean.model.prior_lines()
    assert spoilt.model.problem.scale_floor == pytest.approx(clean.model.problem.scale_floor, rel=0.5)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_rescale_the_posterior_and_change_nothing_else(line, unit):
    x, y = line
    plain, scaled = (EllipticalModel(values, x).fit(seed=0) for values in (y, y * unit))
    assert_same_posterior(plain, scaled, [unit, unit, unit, 1])
    assert len(plain.notes()) == len(scaled.notes())
    assert list(plain.modes[0].rejected) == list(scaled.modes[0].rejected)


@pytest.mark.parametrize("span", [1e4, 1e10])
def test_millisecond_timestamps(span):
    rng = np.random.default_rng(0)
    time = 1_700_000_000_000 + rng.integers(0, span, 100)
    y = 0.002 * (time - time.min()) + rng.normal(size=100)
    post = EllipticalModel(y, time).fit(seed=0)
    assert post["x1"].mean() == pytest.approx(0.002, abs=4 * post["x1"].std())
    assert post["x1"].std() == pytest.approx(1 / (time.std() * 10), rel=0.3)
    assert np.abs(post.predict(time)["mean"] - y).mean() < 1


def test_collinear_columns_need_a_proper_prior(line):
    x, y = line
    with pytest.raises(ValueError, match="x1 and x2 are collinear"):
        EllipticalModel(y, np.column_stack([x, 2 * x]))
    post = EllipticalModel(y, np.column_stack([x, 2 * x]), prior=priors.Normal(0, 10)).fit(seed=0)
    assert (post["x1"] + 2 * post["x2"]).mean() == pytest.approx(2, abs=0.4)
    assert (2 * post["x1"] - post["x2"]).std() == pytest.approx(10 * np.sqrt(5), rel=0.1)


def test_more_coefficients_than_rows_need_a_proper_prior():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5, 8)), rng.normal(size=5)
    with pytest.raises(ValueError, match="proper prior"):
        EllipticalModel(y, X)
    post = EllipticalModel(y, X, rx.Normal(), False, priors.Normal(0, 1), scale=1).fit(seed=0)
    table = post.summary()
    assert (abs(table["mean"] - np.linalg.solve(X.T @ X + np.eye(8), X.T @ y)) < 5 * table["mcse_mean"]).all()
    assert (
        EllipticalModel(y, X, prior=priors.Normal(0, 1), scale=priors.LogNormal(0, 1)).fit(seed=0).converged
    )


@pytest.mark.parametrize("size", [1, 2])
def test_a_category_with_one_or_two_rows(frame, size):
    frame.iloc[:size, 2] = "rare"
    frame.iloc[:size, 1] += 100
    post = EllipticalModel.from_formula("y ~ x + g", frame, T4).fit(seed=0)
    fitted = post.predict(frame.iloc[:size])["mean"]
    assert fitted.mean() == pytest.approx(frame["y"].iloc[:size].mean(), abs=1)


def test_weight_three_is_three_copies_and_weight_zero_is_no_row(line):
    x, y = line
    weights = np.resize([3, 1, 0, 1], 40)
    y[2] = 1e12
    weighted = EllipticalModel(y, x, weights=weights).fit(seed=0)
    copied = EllipticalModel(np.repeat(y, weights), np.repeat(x, weights)).fit(seed=1)
    theta = copied.draws[0, :5]
    np.testing.assert_allclose(weighted.model.log_posterior(theta), copied.model.log_posterior(theta))
    assert_same_posterior(weighted, copied)
    assert len(weighted.notes()) == len(copied.notes())
    assert 2 not in weighted.modes[0].rejected


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        read_only,
        lambda values: values.astype(np.int16),
        lambda values: values.astype(np.float32),
        lambda values: values.astype(">f8"),
        lambda values: values.astype(object),
        lambda values: np.repeat(values, 2, axis=0)[::2],
        np.asfortranarray,
        np.ma.masked_invalid,
        np.ndarray.tolist,
        lambda values: pd.DataFrame(values).astype("Int64"),
        lambda values: pd.DataFrame(values).astype("Float32"),
    ],
)
def test_any_kind_of_array_is_the_same_as_float64(line, convert):
    X, y = np.column_stack([line[0], line[0] > 9]), line[1]
    np.testing.assert_array_equal(draws(convert(y), convert(X), T4), draws(y, X, T4))


def test_booleans_and_a_column_vector_are_the_same_as_floats(line):
    x, y = line
    expected = draws(y, (x > 9).astype(float), T4)
    np.testing.assert_array_equal(draws(y[:, None], x > 9, T4), expected)
    np.testing.assert_array_equal(draws(pd.Series(y), pd.Series(x > 9, dtype="boolean"), T4), expected)


def test_the_callers_data_and_the_fit_never_change_each_other(line):
    given = {
        "y": line[1],
        "X": line[0],
        "weights": np.ones(40),
        "relative_scale": np.ones(40),
        "offset": line[0] / 2,
    }
    originals = {name: values.copy() for name, values in given.items()}
    model = EllipticalModel(**given)
    expected = model.fit(seed=0).draws
    for name, values in given.items():
        np.testing.assert_array_equal(values, originals[name])
        values[:5] = 77
    np.testing.assert_array_equal(model.fit(seed=0).draws, expected)


def test_different_indexes_are_not_paired_by_position(frame):
    shuffled = frame.iloc[::-1]
    with pytest.raises(ValueError, match="y and X have different indexes"):
        EllipticalModel(frame["y"], shuffled[["x"]])
    with pytest.raises(ValueError, match="data and weights have different indexes"):
        EllipticalModel.from_formula("y ~ x", frame, weights=shuffled["x"])
    with pytest.raises(ValueError, match="different indexes"):
        EllipticalModel.from_formula("y ~ x", {"y": frame["y"], "x": shuffled["x"]})


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, np.ma.masked])
@pytest.mark.parametrize("argument", ["y", "X", "weights", "relative_scale", "offset"])
def test_nan_or_inf_in_an_array_names_the_row(line, argument, bad):
    given = {"y": line[1], "X": line[0]}
    given[argument] = np.ma.array(line[0] + 1)
    given[argument][13] = bad
    with pytest.raises(ValueError, match=r"is (NaN|-?inf) in row 13"):
        EllipticalModel(**given)


def test_inf_in_a_frame_names_the_row_by_its_label(frame):
    frame.loc["r2", "x"] = np.nan
    frame.loc["r7", "x"] = np.inf
    with pytest.raises(ValueError, match="x is inf in row 'r7'"):
        EllipticalModel.from_formula("y ~ x", frame)


def test_nan_in_a_used_column_drops_the_row_and_keeps_the_labels(frame):
    frame.loc["r3", "x"] = frame.loc["r9", "y"] = frame.loc["r5", "g"] = np.nan
    frame.loc["r20", "y"] = 500
    post = EllipticalModel.from_formula("y ~ x", frame).fit(seed=0)
    assert "2 rows were dropped for missing values: rows r3 and r9." in str(post)
    assert list(post.model.index) == list(post.predict().index) == list(frame.index.drop(["r3", "r9"]))
    assert post.distances().idxmax() == "r20"
    assert "r20" in post.modes[0].rejected


@pytest.mark.parametrize("kind", ["mean", "observation"])
def test_prediction_with_reordered_columns_a_nan_row_and_an_unseen_category(frame, kind):
    post = EllipticalModel.from_formula("y ~ center(x) + g", frame).fit(seed=0)
    new = frame.iloc[:4].drop(columns="y")
    expected = post.predict(new, kind)
    pd.testing.assert_frame_equal(post.predict(new[["g", "x"]], kind), expected)
    new.loc["r1", "x"] = new.loc["r2", "g"] = expected.loc[["r1", "r2"]] = np.nan
    pd.testing.assert_frame_equal(post.predict(new, kind), expected)
    with pytest.raises(ValueError, match="in g, 'zebra' is not one of its categories"):
        post.predict(new.assign(g="zebra"), kind)


def test_clashing_names_stay_distinct_and_readable(line):
    rng = np.random.default_rng(1)
    columns = ["scale", "df", "Intercept", "débit d'air"]
    X = pd.DataFrame(rng.normal(size=(40, 4)), columns=columns)
    y = X @ [10, 20, 30, 40] + rng.normal(size=40)
    expected = [
        "Intercept",
        "scale (column)",
        "df",
        "Intercept (column)",
        "débit d'air",
        "scale",
        "df (family)",
    ]
    for model in (EllipticalModel(y, X), EllipticalModel.from_formula("y ~ .", X.assign(y=y))):
        post = model.fit(seed=0)
        assert post.names == expected
        assert [round(post[name].mean() / 10) for name in expected[:6]] == [0, 1, 2, 3, 4, 0]
        assert post.predict(X)["mean"].to_numpy() == pytest.approx(y, abs=4)
        assert post.probability("scale (column) > 5 > scale and débit d'air > df") == 1


def test_the_scale_is_not_passed_off_as_the_sd(line):
    post = EllipticalModel(line[1], line[0], T4, scale=1).fit(seed=0)
    assert "The scale is not the errors' standard deviation: the sd is 1.414 times" in str(post)
    rescaled = post.model.with_family(rx.StudentT(4, unit_variance=True)).fit(seed=0)
    assert "standard deviation" not in str(rescaled)


def test_one_seed_gives_the_same_distinct_chains_on_any_threads(line):
    one, four = (EllipticalModel(line[1], line[0]).fit(seed=5, threads=threads) for threads in (1, 4))
    np.testing.assert_array_equal(one.draws, four.draws)
    assert len({chain.tobytes() for chain in one.draws}) == 4


def fit_large():
    rng = np.random.default_rng(0)
    return EllipticalModel(rng.normal(size=5000), rng.normal(size=(5000, 5))).fit(seed=0, threads=2).draws


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_fit_fork_fit():
    expected = fit_large()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about forking with BLAS threads alive
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(fit_large).get(timeout=120), expected)


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_ctrl_c_stops_a_fit_that_would_take_hours_and_leaves_no_thread():
    rng = np.random.default_rng(0)
    model = EllipticalModel(rng.normal(size=200_000), rng.normal(size=(200_000, 3)))
    before = set(threading.enumerate())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(draws=5_000_000, threads=2)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert set(threading.enumerate()) <= before


def test_a_fit_on_arrays_loads_no_heavy_library(tmp_path):
    script = """
import sys, robust_ext as rx
post = rx.EllipticalModel([1.0, 2.5, 2.9, 4.2, 9.0, 6.1], [1, 2, 3, 4, 5, 6]).fit(seed=0)
str(post), post.probability("x1 > 0"), post.save(sys.argv[1]), rx.load(sys.argv[1])
print(*{"pandas", "formulaic", "tqdm", "matplotlib", "scipy.stats"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "fit.npz"], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip(), run.stderr) == (0, "", "")


def test_influence_and_loo_count_weights_as_copies(line):
    x, y = line
    weights = np.resize([3, 1, 0, 1], 40)
    weighted = EllipticalModel(y, x, T4, weights=weights).fit(ess=8000, seed=0)
    copied = EllipticalModel(np.repeat(y, weights), np.repeat(x, weights), T4).fit(ess=8000, seed=1)
    assert weighted.loo().elpd == pytest.approx(copied.loo().elpd, abs=0.3)
    first, second = (rx.InfluenceAnalyzer(post).local_influence().standardized for post in (weighted, copied))
    np.testing.assert_allclose(first, second, rtol=0.15, atol=0.3)
