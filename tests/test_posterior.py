import dataclasses
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext import EllipticalModel, priors


@pytest.fixture(scope="module")
def newcomb():
    """Under normal errors and the default priors, the location's posterior is this t distribution."""
    y = rx.datasets.newcomb()["time"]
    post = EllipticalModel(y, family=rx.Normal()).fit(ess=20_000, seed=0)
    return post, stats.t(len(y) - 1, y.mean(), y.sem())


def test_the_summary_matches_the_closed_form(newcomb):
    post, exact = newcomb
    table = post.summary()
    assert list(table.index) == post.names == ["Intercept", "scale"]
    assert " ".join(table.columns) == "mean sd median lower upper mcse_mean ess_bulk ess_tail r_hat"
    row = table.loc["Intercept"]
    assert row["mean"] == pytest.approx(exact.mean(), abs=5 * row["mcse_mean"])
    assert row["sd"] == pytest.approx(exact.std(), rel=0.03)
    assert list(row[["lower", "upper"]]) == pytest.approx(exact.interval(0.95), abs=0.14)
    assert post["Intercept"].shape == post.draws.shape[:2]


def test_intervals_at_any_level(newcomb):
    post, _ = newcomb
    expected = np.quantile(post.draws, [0.25, 0.75], axis=(0, 1)).T
    np.testing.assert_allclose(post.interval(0.5), expected)
    np.testing.assert_allclose(post.summary(0.5)[["lower", "upper"]], expected)
    shortest, central = post.interval(0.9, shortest=True).loc["scale"], post.interval(0.9).loc["scale"]
    assert pd.Series(post["scale"].ravel()).between(*shortest).mean() == pytest.approx(0.9, abs=0.001)
    assert np.ptp(shortest.to_numpy()) < np.ptp(central.to_numpy())
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        post.interval(95)


def test_the_probability_of_a_hypothesis(newcomb):
    post, exact = newcomb
    between = post.probability("25 < Intercept <= 27")
    assert between == pytest.approx(exact.cdf(27) - exact.cdf(25), abs=0.018)
    assert between == post.probability(lambda draws: abs(draws["Intercept"] - 26) < 1)
    assert between == pytest.approx(1 - post.probability("not abs(`Intercept` - 26) < 1 or scale < 0"))


def test_a_hypothesis_may_use_any_parameter_name_as_it_is_printed():
    data = rx.datasets.stackloss().assign(g=list("abc") * 7)
    post = EllipticalModel.from_formula("stack_loss ~ Air_Flow + log(Air_Flow) + g", data).fit(seed=0)
    expected = (post["log(Air_Flow)"] * post["g[T.b]"] > np.log(post["scale"]) - post["Air_Flow"]).mean()
    assert post.probability("log(Air_Flow) * g[T.b] > log(scale) - Air_Flow") == expected


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("intercept > 0", "did you mean 'Intercept'"),
        ("Intercept", "true or false"),
        ("1 > 0", "true or false"),
        ("Intercept = 0", "cannot read"),
        ("eval('1') > scale", "not one of the allowed"),
    ],
)
def test_a_bad_hypothesis_is_explained(newcomb, statement, message):
    with pytest.raises(ValueError, match=message):
        newcomb[0].probability(statement)


def test_an_unknown_name_gets_a_suggestion(newcomb):
    for kind in (KeyError, ValueError):
        with pytest.raises(kind, match="did you mean 'scale'"):
            newcomb[0]["Scale"]


def test_the_evidence_is_exact_under_proper_priors_and_flagged_otherwise(newcomb):
    y = np.array([0.5, 1.1, 1.4, -0.3])
    post = EllipticalModel(y, family=rx.Normal(), prior=priors.Normal(0.5, 2), scale=1).fit(seed=0)
    exact = stats.multivariate_normal(np.full(4, 0.5), np.eye(4) + 4).logpdf(y)
    assert post.log_evidence == pytest.approx(exact, abs=5 * post.log_evidence_error)
    assert "up to a constant" not in str(post)
    assert "up to a constant" in " ".join(str(newcomb[0]).split())


@pytest.mark.parametrize("seed", [None, 3, np.random.SeedSequence(4), np.random.default_rng(5)], ids=type)
def test_any_fit_can_be_repeated_from_its_recorded_seed(seed, tmp_path):
    post = EllipticalModel(rx.datasets.darwin()).fit(ess=500, chains=3, seed=seed)
    post.save(tmp_path / "fit.npz")
    for copy in (post, pickle.loads(pickle.dumps(post)), rx.load(tmp_path / "fit.npz")):
        np.testing.assert_array_equal(copy.model.fit(seed=copy.seed, **copy.options).draws, post.draws)


def test_fits_without_a_seed_differ():
    model = EllipticalModel(rx.datasets.darwin())
    assert model.fit().draws[0, 0, 0] != model.fit().draws[0, 0, 0]


def test_trouble_warns_at_the_call_and_stays_in_the_summary(monkeypatch):
    model = EllipticalModel(rx.datasets.darwin())
    troubled = dataclasses.replace(model.fit(seed=0).sample, trouble="a chain is stuck")
    monkeypatch.setattr("robust_ext.sampling.sample", lambda *_, **__: troubled)
    with pytest.warns(rx.ConvergenceWarning, match="not converged: a chain is stuck") as caught:
        post = model.fit(seed=0)
    assert caught[0].filename == __file__
    assert not post.converged
    assert post.notes()[0].startswith("The fit has not converged")


@pytest.mark.filterwarnings("ignore::robust_ext.ConvergenceWarning")
@pytest.mark.parametrize("draws", [1, 20])
def test_very_few_draws_are_never_printed_without_comment(draws):
    first_note = EllipticalModel(rx.datasets.darwin()).fit(draws=draws, seed=0).notes()[0]
    assert first_note.startswith(("The chains are short", "The fit has not converged"))


def test_each_of_two_crossing_lines_is_a_mode_that_rejects_the_other():
    rng = np.random.default_rng(0)
    x = np.tile(np.r_[-10:-2, 3:11], 2)
    y = x * np.repeat([1, -1], 16) + np.tile(rng.normal(0, 0.1, 16), 2) * np.repeat([1, -1], 16)
    post = EllipticalModel(pd.Series(y, index=range(100, 132)), x, rx.Cauchy(), scale=0.2).fit(seed=0)
    rising, falling = sorted(post.modes, key=lambda mode: -mode.estimates["x1"])
    assert (rising.mass, falling.mass) == pytest.approx((0.5, 0.5), abs=0.06)
    assert rising.estimates["x1"] == pytest.approx(1, abs=0.02)
    assert (list(rising.rejected), list(falling.rejected)) == ([*range(116, 132)], [*range(100, 116)])
    assert "2 modes" in post.notes()[0]


def test_correlations_and_mahalanobis_distances():
    rng = np.random.default_rng(0)
    y = rng.multivariate_normal([1, 2, 3], [[4, 1.2, 0], [1.2, 1, -0.3], [0, -0.3, 9]], 3000)
    post = EllipticalModel(pd.DataFrame(y, columns=list("abc")), family=rx.Normal()).fit(seed=0)
    np.testing.assert_allclose(post.correlation(), np.corrcoef(y.T), atol=0.003)
    np.testing.assert_allclose(post.scatter(), np.cov(y.T), rtol=0.01, atol=0.02)
    assert post.correlation().loc["a", "b"] == pytest.approx(post["corr[a,b]"].mean())
    centred = y - y.mean(axis=0)
    expected = np.sqrt(np.einsum("ij,ij->i", centred @ np.linalg.inv(np.cov(y.T)), centred))
    np.testing.assert_allclose(post.distances(), expected, atol=0.03)
    np.testing.assert_array_equal(post.coefficients[:, 1, 0], post["Intercept[b]"].ravel())


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1, 1e5, 1e15])
def test_the_printed_table_resolves_the_uncertainty_in_any_units(unit):
    post = EllipticalModel((1e5 + np.arange(20) % 7) * unit).fit(seed=0)
    [line] = [line for line in str(post).splitlines() if line.startswith("Intercept")]
    exact = post.summary().loc["Intercept"]
    printed = [float(cell) for cell in line.split()[1:6]]
    assert printed == pytest.approx(list(exact.iloc[:5]), rel=0, abs=exact["sd"] / 50)


def test_names_stay_text_in_a_notebook_and_a_terminal():
    data = rx.datasets.stackloss()
    X = {"<script>x</script>": data["Air_Flow"], "red\x1b[31m\n": data["Water_Temp"]}
    post = EllipticalModel(data["stack_loss"], X, prior={"<script>x</script>": priors.Normal(0, 9)}).fit(
        seed=0
    )
    assert "<script>" not in post._repr_html_()
    assert "<th>&lt;script&gt;x&lt;/script&gt;</th>" in post._repr_html_()
    assert "\x1b" not in str(post)
    assert "Normal(0, 9)" in str(post)
    assert math.isfinite(post.probability("`<script>x</script>` > 0"))


FAMILIES = [
    rx.Normal(),
    rx.StudentT(),
    rx.Cauchy(),
    rx.Laplace(),
    rx.LogPareto(),
    rx.Slash(2),
    rx.ContaminatedNormal(priors.Uniform(0, 0.5), 10),
    rx.ExponentialPower(priors.Uniform(-0.5, 1)),
]


@pytest.mark.filterwarnings("ignore::robust_ext.ConvergenceWarning")
@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 300))]
)
def test_everything_can_be_read_from_any_fit(seed, tmp_path):
    rng = np.random.default_rng(seed)
    p, k = rng.integers(0, 4), rng.choice([1, 1, 2, 3])
    n = p + k + rng.choice([2, 6, 60])
    X = rng.normal(size=(n, p)) * 10.0 ** rng.integers(-8, 9, p)
    y = rng.standard_t(2, (n, k)).round(rng.choice([1, 9]) if n > 20 else 9) * 10.0 ** rng.integers(-8, 9, k)
    extras = {"weights": rng.integers(1, 4, n), "relative_scale": rng.uniform(0.5, 2, n), "offset": y / 2}
    extras = {name: values for name, values in extras.items() if rng.random() < 0.3}
    model = EllipticalModel(y, X, FAMILIES[seed % len(FAMILIES)], rng.random() < 0.8, **extras)
    post = model.fit(draws=200, seed=seed)
    post.save(tmp_path / "fit.npz")
    assert rx.load(tmp_path / "fit.npz")._repr_html_() == post._repr_html_()
    assert "nan" not in str(post)
    for table in (post.interval(), post.predict(kind="observation"), post.surprise(), post.scatter()):
        assert np.isfinite(table.to_numpy()).all()
    assert not np.isnan(post.predictive_draws(size=50, seed=0)).any()
    assert sum(mode.mass for mode in post.modes) == pytest.approx(1, abs=0.1)
    mean, observation = post.predict(), post.predict(kind="observation")
    assert (observation["lower"] < observation["upper"]).all(axis=None)
    np.testing.assert_array_equal(mean["mean"], observation["mean"])
