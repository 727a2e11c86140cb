import math

import numpy as np
import pytest

import robust_ext as rx
from robust_ext import EllipticalModel, priors
from robust_ext.moments import moment_orders

pytestmark = pytest.mark.filterwarnings("ignore::robust_ext.ConvergenceWarning")
Y = np.random.default_rng(0).normal(size=12)


def measured_order(model, direction):
    """The order that the log posterior shows far out along a line on which the marginal has its mass."""
    start = model.fit(seed=0, draws=50).sample.modes[0]
    near, far = (model.log_posterior(start + size * np.array(direction)) for size in (1e7, 1e9))
    return (near - far) / math.log(100) - 1


def orders(model):
    return moment_orders(model.problem, model.fit(seed=0, draws=200).sample)


@pytest.mark.parametrize("df", [0.7, 1, 3])
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("prior", [priors.Flat(), priors.StudentT(1, 0, 5)], ids=repr)
def test_a_small_category_has_the_tail_that_the_density_shows(df, size, prior):
    model = EllipticalModel(Y, np.arange(12) < size, rx.StudentT(df), prior=prior)
    assert orders(model)[1] == pytest.approx(measured_order(model, [0, 1, 0]), abs=1e-3)


def test_a_lone_row_in_the_baseline_category_reaches_the_coefficients_that_it_moves():
    data = {"y": Y, "g": ["a"] + ["b", "c"] * 5 + ["c"], "x": np.arange(12) ** 2}
    model = EllipticalModel.from_formula("y ~ g + x", data, rx.Cauchy())
    found = orders(model)
    assert list(found[:3]) == pytest.approx([measured_order(model, [1, -1, -1, 0, 0])] * 3, abs=1e-3)
    assert (found[3:] > 2).all()


@pytest.mark.parametrize("far", [1e4, 1e9, 1e30])
def test_a_gross_leverage_point_is_no_lone_row(far):
    assert (orders(EllipticalModel(Y, np.r_[far, 1:12], rx.Cauchy())) > 2).all()


@pytest.mark.parametrize(
    ("scale", "k", "expected"),
    [
        (None, 1, 5),  # Student's t with n - 1 degrees of freedom
        (priors.Flat(), 1, 4),
        (priors.InverseGamma(3, 1), 1, 8),
        (priors.HalfNormal(1), 1, math.inf),
        (None, 2, 4),  # n - k
        (priors.InverseWishart(4, np.eye(2)), 2, 8),
    ],
)
def test_normal_errors_have_the_textbook_degrees_of_freedom(scale, k, expected):
    model = EllipticalModel(Y.reshape(6, 2)[:, :k], family=rx.Normal(), scale=scale)
    assert set(orders(model)[: 2 * k]) == {expected}


def test_a_learned_shape_has_its_priors_tail():
    assert orders(EllipticalModel(Y, family=rx.StudentT(priors.HalfStudentT(1, 5))))[-1] == 1


@pytest.mark.parametrize(
    ("n", "absent"), [(2, ["mean", "sd", "mcse_mean"]), (3, ["sd", "mcse_mean"]), (4, [])]
)
def test_a_moment_that_does_not_exist_is_not_shown(n, absent):
    post = EllipticalModel(Y[:n], family=rx.Normal()).fit(seed=0)
    row = post.summary().loc["Intercept"]
    assert list(row.index[row.isna()]) == absent
    [line] = [line for line in str(post).splitlines() if line.startswith("Intercept")]
    assert line.split().count("-") == 4 - n
    assert any("tails are so heavy" in note for note in post.notes()) == bool(absent)
    estimate = post.predict()["mean"].iloc[0]
    assert estimate == pytest.approx(row["median" if n == 2 else "mean"], abs=0.02 * (n == 2) + 1e-9)
