import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robust_ext as rx

from .exact import PAPER_SAMPLE, Location, normal_fit, paper_model, within

Z = [-20, -5, -1, 0, 1, 2, 5, 20]


@pytest.mark.parametrize(
    ("family", "log_density", "bounded"),
    [
        (rx.Normal(), stats.norm.logpdf, False),
        (rx.StudentT(15), stats.t(15).logpdf, True),
        (rx.Laplace(), stats.laplace.logpdf, True),
    ],
    ids=["normal", "t", "laplace"],
)
def test_the_papers_curves_match_quadrature(family, log_density, bounded):
    exact, sample = Location(log_density), PAPER_SAMPLE[:3]
    base = exact.joint(sample)
    expected = [4 * (exact.mean(base + exact.row(z)) - exact.mean(base)) for z in Z]
    curve = rx.InfluenceAnalyzer(paper_model(sample, family).fit(ess=8000, seed=1)).sensitivity_curve(Z)
    assert within(curve["Intercept"], expected, np.ravel(curve.attrs["errors"]))
    assert curve.attrs["bounded"] is bounded


def _added(model, x, y):
    after = normal_fit(np.vstack([model.X, x]), np.append(model.y, y))[0]
    return (len(model.y) + 1) * (after - normal_fit(model.X, model.y)[0])


def test_regression_curves_in_the_response_and_in_a_predictor(stackloss):
    influence = rx.InfluenceAnalyzer(stackloss.fit(seed=2))
    at = {"Air_Flow": 70, "Water_Temp": 20, "Acid_Conc": 85}
    curve = influence.sensitivity_curve([0, 25, 90], at)
    assert within(curve, [_added(stackloss, [1, 70, 20, 85], z) for z in curve.index], curve.attrs["errors"])
    for same in (pd.Series(at), pd.DataFrame([at]), list(at.values())):
        assert influence.sensitivity_curve([0, 25, 90], same).equals(curve)
    curve = influence.sensitivity_curve([40, 70, 300], at, along="Air_Flow", y=20)
    assert within(curve, [_added(stackloss, [1, z, 20, 85], 20) for z in curve.index], curve.attrs["errors"])


def test_a_predictor_moves_through_the_formulas_transform():
    rng = np.random.default_rng(3)
    data = {"x": rng.uniform(1, 9, 30), "g": list("ab" * 15), "y": rng.normal(size=30)}
    model = rx.EllipticalModel.from_formula("y ~ g + log(x)", data, rx.Normal())
    influence = rx.InfluenceAnalyzer(model.fit(seed=3))
    curve = influence.sensitivity_curve([2, 500], {"x": 3, "g": "b"}, along="x", y=2)
    assert within(curve, [_added(model, [1, 1, np.log(z)], 2) for z in curve.index], curve.attrs["errors"])


def test_a_remote_row_can_open_a_mode_that_no_draw_is_near():
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=8), rng.normal(size=8)
    model = rx.EllipticalModel(y, x, rx.StudentT(3), intercept=False, scale=1)
    curve = rx.InfluenceAnalyzer(model.fit(seed=4)).sensitivity_curve([3000], at=[1000])
    grid, t = np.linspace(-10, 10, 400_001), stats.t(3)
    before = t.pdf(y[:, None] - x[:, None] * grid).prod(axis=0)
    after = before * t.pdf(3000 - 1000 * grid)
    expected = 9 * (after @ grid / after.sum() - before @ grid / before.sum())
    assert expected > 5
    assert within(curve.iloc[0], expected, curve.attrs["errors"][0])


def test_a_learned_scale_unbounds_the_curve_of_a_merely_bounded_pull():
    y = stats.norm.ppf(np.linspace(0.05, 0.95, 12))
    for family, bounded in ((rx.Laplace(), False), (rx.StudentT(3), True)):
        influence = rx.InfluenceAnalyzer(rx.EllipticalModel(y, family=family).fit(seed=5))
        curve = influence.sensitivity_curve([1e5], of="Intercept")
        assert curve.attrs["bounded"] is bounded
        assert (abs(curve.iloc[0, 0]) < 5) == bounded


def test_several_responses():
    y = np.random.default_rng(6).normal(size=(30, 2))
    influence = rx.InfluenceAnalyzer(rx.EllipticalModel(y, family=rx.Normal()).fit(seed=6))
    points = np.array([[1.0, -2.0], [9.0, 4.0]])
    curve = influence.sensitivity_curve(points)
    assert within(curve.iloc[:, :2], points - y.mean(axis=0), np.array(curve.attrs["errors"])[:, :2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z": [np.nan]}, "z must"),
        ({"z": []}, "z must"),
        ({"z": np.zeros((2, 3))}, "z must"),
        ({"at": {"Air_Flow": 1}}, "no value for Water_Temp"),
        ({"at": [1, 2]}, "one row"),
        ({"at": [1, np.nan, 3]}, "missing"),
        ({"along": "Airflow"}, "did you mean"),
        ({"y": [1, 2]}, "y must"),
    ],
)
def test_bad_arguments_are_named(stackloss, options, message):
    with pytest.raises(ValueError, match=message):
        rx.InfluenceAnalyzer(stackloss.fit(seed=0)).sensitivity_curve(**options)


@pytest.mark.parametrize("n", [300, 30_000])
def test_the_error_does_not_grow_with_the_rows(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 2))
    y, z = x.sum(axis=1) + rng.normal(size=n), [-100, -12, -3, 3, 6, 12]
    post = rx.EllipticalModel(y, x, rx.Normal()).fit(seed=0)
    curve = rx.InfluenceAnalyzer(post).sensitivity_curve(z, at=[1, 0])
    design = np.column_stack([np.ones(n + 1), np.vstack([x, [1, 0]])])
    before = np.linalg.lstsq(design[:-1], y, rcond=None)[0]
    exact = [(n + 1) * (np.linalg.lstsq(design, np.append(y, each), rcond=None)[0] - before) for each in z]
    errors = np.array(curve.attrs["errors"])[:, :3]
    assert errors.max() < 0.3
    assert within(curve.iloc[:, :3], exact, errors)
