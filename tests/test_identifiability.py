import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import EllipticalModel, priors

VAGUE = priors.Normal(0, 10)


@pytest.fixture
def data():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=["y", "a", "b", "c"])


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("a + b + I(2 * a)", r"columns a and I\(2 \* a\) are collinear"),
        ("a + b + c + I(a - c / 3 + 1)", "columns Intercept, a, c and I"),
        ("a + I(0 * a + 7)", "is constant, so it is collinear with Intercept"),
        ("0 + I(0 * a) + b", r"I\(0 \* a\) is zero"),
        ("I(a > 0) + I(a <= 0)", r"Intercept, I\(a > 0\) and I\(a <= 0\)"),
        ("b + I(1.7e12 + 100000 * a) + I((1.7e12 + 100000 * a) / 1000)", r"columns I\(1700.*\) and I\(\("),
    ],
)
def test_collinear_columns_are_named(data, right, message):
    with pytest.raises(ValueError, match=message):
        EllipticalModel.from_formula(f"y ~ {right}", data)


@pytest.mark.parametrize("seed", range(60))
def test_units_origins_and_a_gross_leverage_point_change_nothing(seed):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([12, 200, 30_000])), int(rng.integers(3, 7))
    X = rng.normal(size=(n, p)) + 10.0 ** rng.integers(0, 9, p) * (rng.random(p) < 0.4)
    if seed % 2:
        X[rng.integers(n)] += 10.0 ** rng.integers(6, 30)
    X *= 10.0 ** rng.integers(-30, 30, p)
    y = rng.normal(size=n)
    assert len(EllipticalModel(y, X).names) == p + 3
    first, second = sorted(rng.choice(p, 2, replace=False))
    extra = X[:, first] / np.median(np.abs(X[:, first])) - 3 * X[:, second] / np.median(np.abs(X[:, second]))
    with pytest.raises(ValueError, match=f"columns x{first + 1}, x{second + 1} and x{p + 1} are collinear"):
        EllipticalModel(y, np.column_stack([X, extra]))


def test_a_proper_prior_on_one_of_two_collinear_columns_is_enough(data):
    X = {"a": data["a"], "twice": 2 * data["a"], "b": data["b"]}
    with pytest.raises(ValueError, match="a and twice"):
        EllipticalModel(data["y"], X, prior={"b": VAGUE, "twice": priors.Flat().truncated(low=0)})
    post = EllipticalModel(data["y"], X, prior={"twice": priors.Normal(3, 0.5)}).fit(seed=0)
    row = post.summary().loc["twice"]
    assert row["mean"] == pytest.approx(3, abs=5 * row["mcse_mean"])
    assert row["sd"] == pytest.approx(0.5, rel=0.1)


def test_rows_of_weight_zero_identify_nothing(data):
    X = data[["a"]].assign(lone=data.index == 3)
    model = EllipticalModel(data["y"], X)
    with pytest.raises(ValueError, match="lone is zero"):
        model.with_weights(data.index != 3)
    with pytest.raises(ValueError, match="too few rows: 2 rows"):
        model.with_weights(100.0 * (data.index < 2))
    with pytest.raises(ValueError, match="weights, which count rows and add up to 1"):
        model.with_weights(np.full(40, 1 / 40))


@pytest.mark.parametrize(
    ("k", "scale", "least"),
    [
        (1, None, 4),
        (1, priors.Flat(), 5),
        (1, priors.HalfNormal(1), 3),
        (1, 1.0, 3),
        (3, None, 6),
        (3, priors.Flat(), 10),
        (3, priors.InverseWishart(5, np.eye(3)), 3),
    ],
)
def test_the_fewest_rows_for_three_flat_coefficients(k, scale, least):
    rng = np.random.default_rng(0)
    y, X = rng.normal(size=(least, k)), rng.normal(size=(least, 2))
    assert len(EllipticalModel(y, X, scale=scale).X) == least
    with pytest.raises(ValueError, match=r"too few rows.*proper prior"):
        EllipticalModel(y[1:], X[1:], scale=scale)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("I(0 * y + 0.1) ~ a", "is constant"),
        ("y + I(0 * y + 3) ~ 1", r"I\(0 \* y \+ 3\) is constant"),
        ("y + b + I(2 * y + a) ~ a", r"responses y and I\(2 \* y \+ a\) are collinear"),
        ("y + I(3 * a) ~ a", r"fit the response I\(3 \* a\) exactly"),
    ],
)
def test_degenerate_responses_need_a_scale_that_stays_away_from_zero(data, formula, message):
    with pytest.raises(ValueError, match=message):
        EllipticalModel.from_formula(formula, data)
    k = len(EllipticalModel.from_formula(formula, data, scale=1.0).response_names)
    model = EllipticalModel.from_formula(
        formula, data, rx.Normal(), scale=priors.InverseWishart(5, np.eye(k))
    )
    assert model.fit(ess=400, seed=0).converged


def test_the_offset_counts_as_part_of_the_response(data):
    with pytest.raises(ValueError, match="response y is constant"):
        EllipticalModel(data["y"], offset=data["y"])
    assert EllipticalModel(np.ones(40), offset=data["y"]).fit(ess=400, seed=0).converged
