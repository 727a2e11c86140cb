"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import robust_ext as rx
from robust_ext.sklearn import RobustCovariance, RobustRegressor


@parametrize_with_checks([RobustRegressor(), RobustCovariance()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    return X, 1 + X @ [2, -3] + 0.5 * rng.normal(size=400)


def test_normal_errors_give_least_squares(line):
    fitted = RobustRegressor(rx.Normal(), random_state=0).fit(*line)
    errors = fitted.posterior_.summary()["mcse_mean"].iloc[:3]
    exact = LinearRegression().fit(*line)
    assert (
        np.abs(np.r_[fitted.intercept_ - exact.intercept_, fitted.coef_ - exact.coef_]) < 5 * errors
    ).all()


def test_outliers_move_neither_the_line_nor_the_choice_of_family(line):
    X, y = line
    y[:30] += 50
    search = GridSearchCV(
        RobustRegressor(random_state=0),
        {"family": [rx.Normal(), rx.StudentT(3)]},
        scoring="neg_median_absolute_error",
        cv=3,
    ).fit(X, y)
    assert search.best_params_["family"] == rx.StudentT(3)
    best = search.best_estimator_
    np.testing.assert_allclose([best.intercept_, *best.coef_], [1, 2, -3], atol=0.15)


def test_intervals_cover_and_priors_use_feature_names(line):
    X, y = pd.DataFrame(line[0], columns=["a", "b"]), line[1]
    fitted = RobustRegressor(prior={"a": rx.priors.Normal(0, 10)}, random_state=0).fit(X, y)
    lower, upper = fitted.predict_interval(X, 0.8).T
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.8, abs=4 * np.sqrt(0.16 / len(y)))
    assert fitted.posterior_.names[:3] == ["Intercept", "a", "b"]


def test_a_full_set_of_dummies_is_fitted():
    rng = np.random.default_rng(1)
    group = rng.integers(3, size=(300, 1))
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), RobustRegressor(random_state=0))
    pipeline.fit(group, 10 * group[:, 0] + rng.normal(size=300))
    np.testing.assert_allclose(pipeline.predict([[0], [1], [2]]), [0, 10, 20], atol=0.45)


def test_covariance_describes_the_bulk():
    rng = np.random.default_rng(2)
    covariance = np.array([[4, 1.2], [1.2, 1]])
    X = rng.multivariate_normal([5, -5], covariance, 2000)
    X[:40] += rng.normal(scale=100, size=(40, 2))
    fitted = RobustCovariance(random_state=0).fit(X)
    np.testing.assert_allclose(fitted.location_, [5, -5], atol=0.2)
    np.testing.assert_allclose(fitted.covariance_, covariance, rtol=0.2)
    np.testing.assert_allclose(fitted.dist_, fitted.mahalanobis(X))
