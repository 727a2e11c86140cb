import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext.verdict import assess

FEW = [rx.StudentT(3)]


def line(n=40, seed=0):
    """Evenly spread predictors, with errors that are exactly normal quantiles."""
    errors = np.random.default_rng(seed).permutation(stats.norm.ppf((np.arange(n) + 0.5) / n))
    x = np.linspace(-2, 2, n)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + errors}, index=[f"r{i}" for i in range(n)])


def test_clean_data_keep_the_normal_fit():
    report = rx.analyze("y ~ x", line(), seed=1)
    assert (report.status, report.robust_needed, len(report.outliers)) == ("adequate", False, 0)
    assert report.posterior is report.normal
    assert str(report).startswith("Normal errors are adequate")


def test_outliers_that_change_nothing():
    data = line(200)
    data.loc[["r99", "r100"], "y"] += [9, -9]
    report = rx.analyze("y ~ x", data, seed=2)
    assert (report.status, set(report.outliers.index)) == ("stable", {"r99", "r100"})
    assert "the conclusions stand" in report.headline
    assert report.posterior.model.family != rx.Normal()


def test_a_robust_family_is_reported_when_it_resists():
    data = line()
    data.loc[["r37", "r39"], "y"] -= [30, 40]
    report = rx.analyze("y ~ x", data, seed=3)
    assert (report.status, list(report.outliers.index)) == ("changed", ["r39", "r37"])
    assert not len(report.excluded)
    assert report.posterior["x"].mean() == pytest.approx(report.cleaned["x"].mean(), abs=0.15)
    assert (report.outliers["weight"] < 0.05).all()


def test_the_giant_stars_are_named_and_left_out_in_so_many_words(stars):
    report = rx.analyze(stars, seed=4)
    assert set(report.outliers.index) == set(report.excluded) == {11, 20, 30, 34}
    slope = report.effects.loc["log_Te"]
    assert slope["with_outliers"] == pytest.approx(-0.41, abs=0.04)
    assert slope["without_outliers"] == pytest.approx(2.05, abs=0.06)
    assert slope["change"] == "sign"
    assert "leaves them out" in report.verdict
    assert report.posterior["log_Te"].mean() == pytest.approx(2.05, abs=0.06)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("hbk", range(1, 11)), ("newcomb", [6, 10]), ("phones", range(14, 22)), ("stackloss", [1, 3, 4, 21])],
)
def test_the_known_outliers_of_classic_data(named, name, rows):
    model = named(name)
    report = rx.analyze(model, families=FEW, seed=5)
    assert set(report.outliers.index) == set(rows)
    assessment = assess(model.problem, seed=5)
    assert (assessment.status, list(model.index[assessment.outliers])) == (
        "changed",
        list(report.outliers.index),
    )


def test_weak_evidence_is_ranked_but_raises_no_alarm():
    report = rx.analyze("difference ~ 1", rx.datasets.darwin(), families=FEW, seed=6)
    assert not report.robust_needed
    assert "rows 2 and 15" in report.verdict


def test_tails_that_are_heavy_without_any_far_row():
    y = stats.laplace.ppf(np.linspace(0.004, 0.996, 3000))
    report = rx.analyze(rx.EllipticalModel(y), families=[rx.Laplace()], seed=7)
    assert (report.status, len(report.outliers)) == ("stable", 0)
    assert report.posterior.model.family == rx.Laplace()


def test_the_verdict_ignores_shifts_and_units():
    data = line(30)
    data.loc[["r0", "r28"], "y"] += [14, -11]
    first = rx.analyze("y ~ x", data, families=FEW, seed=8)
    second = rx.analyze("y ~ x", (data + np.array([1e5, -300])) * [1e-6, 1e7], families=FEW, seed=8)
    assert first.headline == second.headline
    assert list(first.effects["change"]) == list(second.effects["change"])
    np.testing.assert_allclose(first.effects["shift"], second.effects["shift"], atol=0.25)
    assert first.posterior.model.family == second.posterior.model.family


def test_several_responses_and_their_correlation():
    y = np.random.default_rng(9).normal(size=(60, 2))
    y[:5] += 9
    report = rx.analyze(rx.EllipticalModel(y), families=FEW, seed=9)
    assert set(report.outliers.index) == set(range(5))
    assert report.effects["change"].iloc[-1] in ("loses", "sign")


@pytest.mark.parametrize(
    ("y", "x", "options"),
    [
        ([*range(15), 1000], np.arange(16), {}),
        ([5] * 15 + [1000], None, {}),
        ([*np.linspace(-1, 1, 15), 1e9], None, {}),
        ([*np.linspace(-1, 1, 15), 20], None, {"intercept": False}),
        ([*np.linspace(-1, 1, 15), 20], None, {"weights": np.linspace(2, 0.4, 16)}),
    ],
    ids=["exact fit", "constant", "huge", "scale only", "fractional weights"],
)
def test_awkward_data(y, x, options):
    report = rx.analyze(rx.EllipticalModel(y, x, **options), seed=10)
    assert list(report.outliers.index) == [15]
    assert np.isfinite(report.rows.drop(columns="outlier")).to_numpy().all()


def test_a_row_of_weight_zero_raises_no_alarm():
    data = line().assign(w=[0] + [1] * 39)
    data.loc["r0", "y"] = 1e6
    report = rx.analyze("y ~ x", data, weights="w", families=FEW, seed=11)
    assert not report.robust_needed
    assert "r0" not in str(report)
    assert list(report.rows.loc["r0", ["probability", "weight", "influence"]]) == [0, 0, 0]


def test_a_tail_that_shades_into_the_rest_is_not_cut_off():
    y = stats.t(3).ppf((np.arange(5000) + 0.5) / 5000)
    report = rx.analyze(rx.EllipticalModel(np.where(y > 0, 2 * y, y)), families=FEW, seed=11)
    assert (report.status, len(report.excluded)) == ("changed", 0)
    assert "shade into" in report.notes[0]


def test_rounding_alone_raises_no_alarm():
    y = np.round(stats.norm.ppf(np.linspace(0.01, 0.99, 200)) / 2)
    assert not rx.analyze(rx.EllipticalModel(y), seed=11).robust_needed


def test_caveats_are_told():
    data = line().assign(g=["lone", *"a" * 39])
    data.loc["r5", "x"] = np.nan
    notes = " ".join(rx.analyze("y ~ x + g", data, families=FEW, seed=12).notes)
    assert "missing values: row r5" in notes
    assert "cannot be checked: row r0" in notes
    assert "too few rows" in rx.analyze(rx.EllipticalModel([1, 2]), families=FEW, seed=12).headline


def test_json_curves_and_the_seed(stackloss):
    report = rx.analyze(stackloss, families=FEW)
    plain = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert [row["row"] for row in plain["outliers"]] == list(report.outliers.index)
    assert rx.analyze(stackloss, families=FEW, seed=report.seed).to_dict() == report.to_dict()
    normal, robust = report.sensitivity("Air_Flow").abs().iloc[-1]
    assert robust < normal


def test_bad_arguments_are_named(stackloss):
    with pytest.raises(TypeError, match="data"):
        rx.analyze("y ~ x")
    with pytest.raises(TypeError, match="weights goes with a formula"):
        rx.analyze(stackloss, weights=[1])
    with pytest.raises(TypeError, match="formula or an EllipticalModel"):
        rx.analyze([1, 2, 3])
