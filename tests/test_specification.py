import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext import EllipticalModel, priors

T4 = rx.StudentT(4)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(30, 5)), columns=["a", "b", "x", "z", "known"], index=range(100, 130)
    )
    return frame.assign(g=list("uvw") * 10, w=rng.integers(1, 4, 30), bar=rng.uniform(0.5, 2, 30))


def test_parameters_are_named_in_the_order_of_a_draw(data):
    assert EllipticalModel(data["a"].to_numpy()).names == ["Intercept", "scale", "df"]
    assert EllipticalModel(data["a"], data[["x", "z"]].to_numpy(), T4, False, scale=2).names == ["x1", "x2"]
    assert EllipticalModel(data["a"], data["z"], T4).names == ["Intercept", "z", "scale"]
    expected = ["Intercept[a]", "x[a]", "Intercept[b]", "x[b]", "scale[a]", "scale[b]", "corr[a,b]", "df"]
    assert EllipticalModel.from_formula("a + b ~ x", data).names == expected
    assert EllipticalModel(data[["a", "b"]], {"x": data["x"]}).names == expected


def test_formula_columns_arrays_and_polars_make_one_model(data):
    arrays = {"weights": data["w"], "relative_scale": data["bar"], "offset": data["known"]}
    columns = {"weights": "w", "relative_scale": "bar", "offset": "known"}
    expected = EllipticalModel(data["a"], data[["x", "z"]], **arrays)
    for model in (
        EllipticalModel.from_formula("a ~ x + z", data, **columns),
        EllipticalModel.from_formula("a ~ x + z", data, **arrays),
        EllipticalModel.from_formula("a ~ x + z", pl.from_pandas(data), **columns),
    ):
        assert model.names == expected.names
        for part in ("X", "y", *arrays):
            np.testing.assert_array_equal(getattr(model, part), getattr(expected, part))


def test_arrays_beside_a_formula_lose_the_rows_that_it_drops(data):
    data.loc[103, "x"] = np.nan
    data.loc[105, "bar"] = np.nan
    model = EllipticalModel.from_formula("a ~ x", data, weights=data["w"].to_numpy(), relative_scale="bar")
    assert list(model.dropped) == [103, 105]
    np.testing.assert_array_equal(model.weights, data["w"].drop([103, 105]))


def test_log_posterior_matches_scipy_with_weights_error_bars_and_offset(data):
    model = EllipticalModel.from_formula(
        "a ~ x",
        data,
        prior={"x": priors.Normal(1, 2)},
        scale=priors.HalfNormal(5),
        weights="w",
        relative_scale="bar",
        offset="known",
    )

    def expected(intercept, slope, scale, df):
        rows = stats.t.logpdf(
            data["a"], df, data["known"] + intercept + slope * data["x"], scale * data["bar"]
        )
        of_df = stats.gamma.logpdf(df, 2, scale=10) - stats.gamma.logsf(1, 2, scale=10)
        return rows @ data["w"] + stats.norm.logpdf(slope, 1, 2) + stats.halfnorm.logpdf(scale, 0, 5) + of_df

    theta = np.random.default_rng(1).uniform([-1, -1, 0.5, 2], [1, 1, 2, 9], (2, 3, 4))
    values, gradient = model.log_posterior(theta, gradient=True)
    np.testing.assert_allclose(values, np.apply_along_axis(lambda t: expected(*t), -1, theta), rtol=1e-9)
    steps = 1e-6 * np.eye(4)
    slopes = [(expected(*theta[0, 0] + step) - expected(*theta[0, 0] - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient[0, 0], slopes, rtol=1e-5)
    assert model.log_posterior(theta[0, 0]) == pytest.approx(values[0, 0])
    assert model.log_posterior([0, 0, -1, 4]) == -np.inf
    with pytest.raises(ValueError, match="theta must have 4 values"):
        model.log_posterior(np.zeros(8))


@pytest.mark.parametrize(
    ("scale", "scatter"),
    [(2, [[4, 0], [0, 4]]), ([2, 3], [[4, 0], [0, 9]]), ([[4, 1], [1, 9]], [[4, 1], [1, 9]])],
)
def test_a_known_scatter_may_be_a_scale_scales_or_a_matrix(data, scale, scatter):
    model = EllipticalModel(data[["a", "b"]], family=T4, scale=scale)
    expected = stats.multivariate_t([0.1, -0.2], scatter, df=4).logpdf(data[["a", "b"]]).sum()
    assert model.log_posterior([0.1, -0.2]) == pytest.approx(expected)


def test_the_narrowest_name_of_a_prior_wins(data):
    wide, narrow, single = priors.Normal(0, 10), priors.Normal(0, 1), priors.Normal(5, 1)
    prior = {"g[T.w][b]": single, "g[T.w]": narrow, "g": wide}
    model = EllipticalModel.from_formula("a + b ~ g", data, prior=prior)
    assert model.problem.coefficient_prior == (priors.Flat(), wide, narrow, priors.Flat(), wide, single)


def test_changed_copies_share_the_data_and_leave_the_original(data):
    model = EllipticalModel.from_formula("a ~ x", data, prior={"x": priors.Normal(0, 1)})
    assert model.names[-1] == "df"
    other = model.with_family(T4).with_weights(data["w"]).with_priors({"Intercept": priors.Normal(3, 1)}, 2)
    fresh = EllipticalModel(
        data["a"], data["x"], T4, prior=[priors.Normal(3, 1), priors.Normal(0, 1)], scale=2, weights=data["w"]
    )
    assert isinstance(other, EllipticalModel)
    assert (other.names, model.names[-1], model.weights) == (["Intercept", "x"], "df", None)
    assert other.log_posterior([0.2, 0.3]) == pytest.approx(fresh.log_posterior([0.2, 0.3]))
    assert np.shares_memory(other.X, model.X)
    assert (other.proper, model.proper) == (True, False)


def test_a_model_pickles_with_its_transforms(data):
    model = EllipticalModel.from_formula("a ~ bs(x, df=4) + center(z) + C(g, Sum)", data)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).design(data.iloc[:2]), model.X[:2])


def test_new_rows_for_an_array_model_go_by_name_or_by_position(data):
    named, bare = (EllipticalModel(data["a"], X) for X in (data[["x", "z"]], data[["x", "z"]].to_numpy()))
    for model, new in [
        (named, {"z": 2, "x": 1}),
        (named, pd.Series({"z": 2, "x": 1})),
        (named, [1, 2]),
        (bare, [[1, 2]]),
        (bare, {"x2": 2, "x1": 1}),
        (bare, pd.DataFrame([[1, 2]])),
    ]:
        np.testing.assert_array_equal(model.design(new), [[1, 1, 2]])
    with pytest.raises(ValueError, match="the 2 columns of X"):
        bare.design([[1, 2, 3]])
    with pytest.raises(ValueError, match="new has no column 'z'"):
        named.design({"x": [1]})


Y = np.array([0.3, -1.2, 0.8, 2.1, -0.4, 1.1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": []}, "y is empty"),
        ({"y": 3.0}, "one or two dimensions"),
        ({"y": None}, "y must hold real numbers"),
        ({"y": "y ~ x"}, "from_formula"),
        ({"y": Y + 1j}, "y must hold real numbers"),
        ({"y": [1, 2, "x", 4]}, "'x' in row 2"),
        ({"y": [[1, 2], [3]]}, "rows of different lengths"),
        ({"y": np.r_[Y, 1e200]}, "past the limit of 1e.100, in row 6"),
        ({"y": Y * 1e-200}, "every value of y is smaller than 1e-100"),
        ({"X": Y**2 * 1e-120}, "every value of x1 is smaller"),
        ({"X": Y[:5]}, "y has 6 rows, but X has 5"),
        ({"X": pd.DataFrame({"g": list("aabbcc")})}, "column 'g' must hold numbers"),
        ({"X": T4}, "X must hold real numbers, not StudentT"),
        ({"family": "t"}, "family must be an error family"),
        ({"family": rx.Normal}, "not the class"),
        ({"family": priors.Normal(0, 1)}, "not the prior"),
        ({"intercept": "no"}, "intercept must be True or False"),
        ({"prior": rx.Normal()}, "not the error family"),
        ({"prior": {"intercept": priors.Normal(0, 1)}}, "did you mean 'Intercept'"),
        ({"prior": {"scale": priors.HalfNormal(1)}}, "goes in scale="),
        ({"prior": {"Intercept": 3}}, r"prior\['Intercept'\] must be a prior"),
        ({"prior": priors.MultivariateNormal([0, 0], np.eye(2))}, "the model has 1"),
        ({"scale": 0}, "scale must be positive"),
        ({"scale": np.ones(6)}, "relative_scale="),
        ({"scale": priors.Uniform(-2, -1)}, "scale must be positive"),
        ({"scale": priors.InverseWishart(3, np.eye(2))}, "for 2 responses"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, "weights must be zero or more, but is -1 in row 2"),
        ({"weights": np.zeros(6)}, "weights are all zero"),
        ({"weights": 1e90}, "the limit is 1e.15"),
        ({"weights": "w"}, "only in a model made from a formula"),
        ({"relative_scale": [1, 0, 1, 1, 1, 1]}, "relative_scale must be positive.*, but is 0 in row 1"),
        ({"offset": [1, 2]}, "offset must have one value for each of the 6 rows"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EllipticalModel(**{"y": Y} | arguments)


@pytest.mark.parametrize(
    ("n", "p", "k", "what"),
    [(10**9, 0, 1, "rows"), (10, 10**4, 1, "columns"), (500, 0, 51, "responses"), (10**7, 500, 1, "numbers")],
)
def test_input_past_a_limit_is_refused_before_it_is_copied(n, p, k, what):
    with pytest.raises(ValueError, match=f"{what}.*the limit is"):
        EllipticalModel(np.broadcast_to(1.0, (n, k)), np.broadcast_to(1.0, (n, p)))


@pytest.mark.parametrize("source", ["array", "float32", "frame", "formula", "timestamps"])
def test_the_data_are_copied_once(source):
    values = np.random.default_rng(0).uniform(1, 2, (300_000, 21))
    frame = pd.DataFrame(values).add_prefix("v")
    frame.iloc[5, 5] = np.nan if source == "formula" else 1.0
    X = {"float32": values[:, 1:].astype("f4"), "frame": frame.iloc[:, 1:], "timestamps": values[:, 1:] + 1e9}
    formula = "v0 ~ " + " + ".join(f"log(v{j})" for j in range(1, 21))
    EllipticalModel.from_formula(formula, frame.iloc[:50])
    tracemalloc.start()
    try:
        if source == "formula":
            model = EllipticalModel.from_formula(formula, frame)
        else:
            model = EllipticalModel(values[:, 0], X.get(source, values[:, 1:]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.35 * model.problem.table.nbytes
