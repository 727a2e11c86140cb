"""The plots show the right numbers, keep labels as text, and stay light on large data."""

from functools import partial

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import robust_ext as rx
from robust_ext import plots
from robust_ext.plots import points

matplotlib.use("Agg")

OF_REPORTS = [plots.estimates, plots.sensitivity]
OF_FITS = [plots.fit, plots.influence, plots.residual_leverage, plots.qq, plots.trace]
OF_FAMILIES = [plots.densities, plots.tail_thickness, plots.pull]


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 40)
    y = 1 + 2 * x + rng.normal(size=40)
    y[[3, 17]] += [40, 25]
    return pd.DataFrame({"$a_$": x, "<b>y</b>": y}, index=[f"$row_{i}_$" for i in range(40)])


@pytest.fixture(scope="module")
def report(data):
    return rx.analyze("`<b>y</b>` ~ `$a_$`", data, seed=0)


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label().strip() == label]
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


@pytest.mark.parametrize("plot", OF_REPORTS + OF_FITS)
def test_labels_that_look_like_mathematics_are_drawn(plot, report, ax):
    assert plot(report, ax=ax) is ax
    ax.figure.draw_without_rendering()  # as mathematics, $a_$ would raise
    assert ax.has_data()


@pytest.mark.parametrize("plot", OF_FITS)
@pytest.mark.parametrize("formula", ["a ~ 1", "a ~ 0 + x", "a ~ x + g", "a + b ~ 1", "a + b + c ~ x"])
def test_every_kind_of_model_is_drawn(plot, formula, ax):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(30, 6)), columns=list("abcxwo"), index=[7] * 30)
    frame = frame.assign(g=list("uvw") * 10, w=rng.integers(0, 3, 30), s=rng.uniform(1, 2, 30))
    model = rx.EllipticalModel.from_formula(formula, frame, rx.StudentT(5), weights="w", relative_scale="s")
    plot(model.fit(ess=400, seed=0), ax=ax).figure.draw_without_rendering()
    assert all(np.isfinite(each.get_xydata()).all() for each in ax.lines)
    assert ax.has_data()


def test_fit_shows_least_squares_the_true_line_and_the_outliers(report, data, ax):
    plots.fit(report, ax=ax)
    x, normal = line(ax, "normal, all rows")
    np.testing.assert_allclose(normal, np.polyval(np.polyfit(*data.to_numpy().T, 1), x), atol=0.3)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 1 + 2 * x, atol=0.8)
    np.testing.assert_allclose(line(ax, "outliers"), data.iloc[[3, 17]].T)
    assert [text.get_text() for text in ax.texts] == [r"\$row_3_\$", r"\$row_17_\$"]


def test_a_partial_plot_takes_out_the_other_columns(ax):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(200, 2))
    plots.fit(rx.EllipticalModel(X @ [1, 50] + 0.1 * rng.normal(size=200), X).fit(seed=0), "x1", ax=ax)
    x, y = ax.lines[1].get_xydata().T
    assert np.std(y - x) == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("formula", ["y ~ x + I(x**2)", "y ~ poly(x, 2)"])
def test_a_polynomial_is_drawn_as_a_curve(formula, ax):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.uniform(-2, 2, 500)}).eval("y = x**2") + [0, 0.01] * rng.normal(
        size=(500, 2)
    )
    frame.loc[7, "y"] = np.nan
    posterior = rx.EllipticalModel.from_formula(formula, frame).fit(seed=0)
    x, y = plots.fit(posterior, frame["x"] if "poly" in formula else None, ax=ax).lines[0].get_xydata().T
    assert (np.diff(x) > 0).all()
    np.testing.assert_allclose(y, x**2, atol=0.01)


def test_a_wild_value_does_not_flatten_the_rest(ax):
    y = np.r_[np.random.default_rng(0).normal(size=50), 1e9]
    plots.fit(rx.analyze(rx.EllipticalModel(y), seed=0), ax=ax)
    assert ax.get_ylim()[1] < 10
    assert ax.texts[0].get_text() == "50 (at 1e+09)"
    assert "normal, all rows (off the scale)" in ax.get_legend_handles_labels()[1]


@pytest.mark.parametrize("k", [2, 3])
def test_ellipses_hold_their_share(k, ax):
    errors = rx.StudentT(4).multivariate(np.arange(k), np.eye(k) + 0.8).rvs(3000, rng=0)
    plots.ellipses(rx.EllipticalModel(errors, family=rx.StudentT(4)).fit(seed=0), level=0.8, ax=ax)
    share = ax.lines[0].get_path().contains_points(errors[:, :2]).mean()
    assert share == pytest.approx(0.8, abs=4 * np.sqrt(0.16 / len(errors)))


@pytest.mark.parametrize("n", [50, 2000])
def test_qq_uses_the_familys_quantiles(n, ax):
    y = stats.t.ppf((np.arange(n) + 0.5) / n, 8)
    plots.qq(rx.EllipticalModel(y, family=rx.StudentT(8)).fit(seed=0), ax=ax)
    expected = np.sort(np.concatenate([each.get_xdata() for each in ax.lines[1:]]))
    np.testing.assert_allclose(expected, y, atol=1e-3)


def test_family_curves_match_scipy():
    exact = [partial(stats.t.pdf, df=4), lambda z: 2 * stats.t.sf(z, 4), lambda z: 5 * z / (4 + z**2)]
    for plot, curve in zip(OF_FAMILIES, exact, strict=True):
        ax = plot([rx.Normal(), rx.StudentT(4)])
        z, values = line(ax, "StudentT(4)")
        np.testing.assert_allclose(values, curve(z), atol=1e-10)
        assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()
        plt.close(ax.figure)


def test_results_of_the_analyzer_are_drawn(report, ax):
    analyzer = rx.InfluenceAnalyzer(report.normal)
    local, curve = analyzer.local_influence(), analyzer.sensitivity_curve([0, 10, 20], at={"$a_$": 5})
    plots.influence(local, "Intercept", ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), local.shifts["Intercept"])
    plots.sensitivity(curve, ax=ax)
    np.testing.assert_array_equal(line(ax, "Intercept")[1], curve["Intercept"])


def test_estimates_of_one_coefficient_are_in_its_units(report, ax):
    plots.estimates(report.comparison, "$a_$", ax=ax)
    assert [each.get_xdata()[0] for each in ax.lines] == report.comparison.estimates["$a_$"].tolist()


def test_thinning_keeps_the_extremes():
    x, y = np.random.default_rng(0).standard_t(3, size=(2, 500_000))
    kept_x, kept_y = points.thin(x, y)
    assert len(kept_x) < 100_000
    assert np.isin(np.sort(x)[[0, 1, 2, -3, -2, -1]], kept_x).all()
    assert np.isin(np.sort(y)[[0, 1, 2, -3, -2, -1]], kept_y).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda report: plots.fit(report, "a_"), ValueError, "no column called 'a_'"),
        (lambda report: plots.trace(report, "scal"), ValueError, "did you mean 'scale'"),
        (lambda report: plots.ellipses(report), ValueError, "two responses"),
        (lambda report: plots.qq(report.normal.model), TypeError, "analyze.. or fit"),
        (lambda report: plots.estimates(report.normal), TypeError, "analyze.. or compare"),
        (lambda report: plots.densities("normal"), TypeError, "error families"),
        (lambda report: plots.densities(rx.StudentT()), ValueError, "df"),
    ],
)
def test_mistakes_are_named(report, call, error, message):
    with pytest.raises(error, match=message):
        call(report)
    assert not plt.get_fignums()
