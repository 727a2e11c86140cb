import itertools

import numpy as np
import pytest
from scipy import stats

import robust_ext as rx


def _slope(model, dropped):
    """The exact posterior of the last coefficient without some rows."""
    x, y = np.delete(model.X, dropped, axis=0), np.delete(model.y, dropped)
    coefficients, squares = np.linalg.lstsq(x, y, rcond=None)[:2]
    df = len(y) - x.shape[1]
    return stats.t(df, coefficients[-1], np.sqrt(squares[0] / df * np.linalg.inv(x.T @ x)[-1, -1]))


def test_it_finds_as_few_rows_as_an_exhaustive_search():
    rng = np.random.default_rng(5)
    x = rng.normal(size=14)
    model = rx.EllipticalModel(0.9 * x + rng.normal(size=14), x, rx.Normal())
    assert _slope(model, []).ppf(0.025) > 0
    flip = rx.InfluenceAnalyzer(model.fit(seed=1)).drop_to_flip("x1")
    assert (flip.found, flip.change) == (True, "interval")
    assert _slope(model, flip.rows).ppf(0.025) < 0
    fewer = itertools.combinations(range(14), flip.count - 1)
    assert all(_slope(model, list(rows)).cdf(0) < 0.03 for rows in fewer)
    assert list(np.flatnonzero(flip.posterior.model.weights == 0)) == sorted(flip.rows)


def test_a_masked_group_changes_the_sign(stars):
    flip = rx.InfluenceAnalyzer(stars.fit(seed=2)).drop_to_flip("log_Te", "sign")
    assert set(flip.rows) <= {11, 20, 30, 34}
    assert _slope(stars, flip.rows - 1).mean() > 0
    assert "changes the sign of log_Te" in str(flip)


def test_many_rows_are_removed_in_few_steps_and_confirmed():
    rng = np.random.default_rng(3)
    x = rng.normal(size=2000)
    model = rx.EllipticalModel(0.15 * x + rng.normal(size=2000), x, rx.Normal())
    flip = rx.InfluenceAnalyzer(model.fit(seed=3)).drop_to_flip(of=lambda d: 2 * d["x1"], change="sign")
    assert _slope(model, flip.rows).mean() < 0
    residuals = model.y - model.X @ np.linalg.lstsq(model.X, model.y, rcond=None)[0]
    one_pass = np.argsort(-x * residuals)
    assert flip.count <= 3 + next(m for m in range(500) if _slope(model, one_pass[:m]).mean() < 0)


def test_a_firm_conclusion_is_said_to_be_so():
    x = np.linspace(0, 1, 20)
    model = rx.EllipticalModel(50 * x + np.sin(40 * x), x, rx.Normal())
    influence = rx.InfluenceAnalyzer(model.fit(seed=4))
    flip = influence.drop_to_flip("x1", most=4)
    assert (flip.found, flip.count, flip.posterior) == (False, 0, None)
    assert "No set of up to 4 rows" in str(flip)
    assert influence.drop_to_flip("x1", "sign", threshold=_slope(model, []).mean() + 0.2).found
    with pytest.raises(ValueError, match="one quantity"):
        influence.drop_to_flip()
    with pytest.raises(ValueError, match="change"):
        influence.drop_to_flip("x1", "size")
