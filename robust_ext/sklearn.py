"""Estimators for scikit-learn's pipelines, searches and cross-validation."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from robust_ext import priors
from robust_ext.extras import require
from robust_ext.families import Family, StudentT
from robust_ext.model import EllipticalModel
from robust_ext.posterior import Posterior

require("sklearn", "robust_ext.sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.covariance import EmpiricalCovariance  # noqa: E402
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data  # noqa: E402

__all__ = ["RobustCovariance", "RobustRegressor"]

_WIDE = 10  # how many times the data's own scale a weak prior allows


class RobustRegressor(RegressorMixin, BaseEstimator):
    """Bayesian linear regression with errors from `family`, by default Student's t with learned df.

    `prior`, `scale` and `ess` are those of `EllipticalModel` and its `fit`; `n_jobs` counts threads. Where
    flat priors leave the model unidentified (collinear or too many columns), weak ones on the scale of the
    data stand in for those not given.

    After `fit`: `coef_` and `intercept_` (posterior means), `scale_` (posterior median) and `posterior_`.
    """

    def __init__(
        self,
        family: Family | None = None,
        *,
        fit_intercept: bool = True,
        prior: Any = None,
        scale: Any = None,
        ess: float = 2000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.fit_intercept = fit_intercept
        self.prior = prior
        self.scale = scale
        self.ess = ess
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Sample the posterior. Weights are frequencies: 3 counts as three copies of the row."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        table, weights = _merge_copies(np.column_stack([X, y]), sample_weight)
        X, y = table[:, :-1], table[:, -1]

        def model(prior: Any, scale: Any) -> EllipticalModel:
            family = StudentT() if self.family is None else self.family
            return EllipticalModel(y, self._named(X), family, self.fit_intercept, prior, scale, weights)

        try:
            identified = model(self.prior, self.scale)
        except ValueError:  # an error with any other cause is raised again
            prior, scale = _weak_priors(X, y, self.fit_intercept)
            identified = model(self.prior or prior, scale if self.scale is None else self.scale)
        self.posterior_ = _sample(self, identified)
        means = self.posterior_.coefficients.mean(axis=0)[0]
        self.intercept_ = float(means[0]) if self.fit_intercept else 0.0
        self.coef_ = means[int(self.fit_intercept) :]
        self.scale_ = float(np.sqrt(self.posterior_.scatter().iloc[0, 0]))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The posterior mean of each row's response."""
        return self._checked(X) @ self.coef_ + self.intercept_

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "observation") -> np.ndarray:
        """The (n, 2) ends of an interval for a new observation or, with `kind="mean"`, for its mean."""
        named = self._named(self._checked(X))
        return self.posterior_.predict(named, kind, level)[["lower", "upper"]].to_numpy()

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _named(self, X: np.ndarray) -> Any:
        """`X` with its feature names, if it had any, so that priors and summaries can use them."""
        if not hasattr(self, "feature_names_in_"):
            return X
        import pandas as pd

        return pd.DataFrame(X, columns=self.feature_names_in_, copy=False)


class RobustCovariance(EmpiricalCovariance):
    """Location and covariance from a multivariate `family`, by default Student's t with learned df.

    `covariance_` describes the bulk of the data, as `MinCovDet`'s does: it is the scatter matrix, rescaled
    so that the median Mahalanobis distance is that of normal data. `scale` is a prior on the scatter.

    After `fit`: `location_`, `covariance_`, `precision_`, `scatter_`, `dist_` (squared) and `posterior_`.
    """

    def __init__(
        self,
        family: Family | None = None,
        *,
        scale: Any = None,
        store_precision: bool = True,
        assume_centered: bool = False,
        ess: float = 2000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(store_precision=store_precision, assume_centered=assume_centered)
        self.family = family
        self.scale = scale
        self.ess = ess
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Sample the posterior. `y` is ignored."""
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        family = StudentT() if self.family is None else self.family
        model = EllipticalModel(X, family=family, intercept=not self.assume_centered, scale=self.scale)
        self.posterior_ = _sample(self, model)
        self.location_ = self.posterior_.coefficients.mean(axis=0).sum(axis=1)  # of one column, or of none
        self.scatter_ = self.posterior_.scatter().to_numpy()
        whitened = np.linalg.solve(np.linalg.cholesky(self.scatter_), (X - self.location_).T)
        squared = (whitened**2).sum(axis=0)
        correction = np.median(squared) / chdtri(X.shape[1], 0.5) or 1.0
        self._set_covariance(self.scatter_ * correction)
        self.dist_ = squared / correction
        return self


def _sample(estimator: RobustRegressor | RobustCovariance, model: EllipticalModel) -> Posterior:
    seed, jobs = estimator.random_state, estimator.n_jobs
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31 - 1))
    return model.fit(estimator.ess, seed=seed, threads=1 if jobs is None else None if jobs < 0 else jobs)


def _merge_copies(table: np.ndarray, sample_weight: ArrayLike | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The distinct rows, sorted, with their total weights (None if all are 1).

    Shuffled, repeated and weighted rows then give the very same draws, as scikit-learn expects.
    """
    weights = _check_sample_weight(sample_weight, table, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise ValueError("sample_weight is all zero")
    table = np.ascontiguousarray(table[weights > 0])
    as_bytes = table.view(f"V{table.itemsize * table.shape[1]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    totals = np.bincount(inverse, weights[weights > 0])
    return table[first], None if (totals == 1).all() else totals


def _weak_priors(X: np.ndarray, y: np.ndarray, intercept: bool) -> tuple[list[priors.Prior], priors.Prior]:
    """Priors that let any one column explain many times the whole spread of `y`."""

    def size(values: np.ndarray) -> float:
        spread = np.std(values) if intercept and np.ptp(values) else np.sqrt(np.mean(values**2))
        return float(spread) or 1.0

    slopes = [priors.Normal(0, _WIDE * size(y) / size(column)) for column in X.T]
    # Rows that can all be fitted exactly say nothing of the scale, so its prior must keep it from zero.
    is_saturated = len(y) <= X.shape[1] + intercept
    scale = priors.LogNormal(np.log(size(y)), 0.2 if is_saturated else 1)
    return [*[priors.Flat()] * intercept, *slopes], scale
