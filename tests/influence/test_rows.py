import numpy as np
import pytest
from scipy import stats

import robust_ext as rx

from .exact import within


def test_the_probability_matches_its_closed_form_for_a_known_scale():
    y = np.append(stats.norm.ppf(np.linspace(0.1, 0.9, 9)), 3.2)
    rows = rx.InfluenceAnalyzer(rx.EllipticalModel(y, family=rx.Normal(), scale=1).fit(seed=1)).rows()
    cutoff, error = stats.norm.ppf((1 + 0.95**0.1) / 2), stats.norm(y - y.mean(), 0.1**0.5)
    assert within(
        rows["probability"], error.sf(cutoff) + error.cdf(-cutoff), rows["probability_error"] + 1e-4
    )
    assert 0.3 < rows["probability"][9] < 0.8
    np.testing.assert_allclose(rows["residual"], y - y.mean(), atol=0.04)
    np.testing.assert_allclose(rows["weight"], 1)


def test_weights_and_leverage(stackloss):
    rows = rx.InfluenceAnalyzer(stackloss.with_family(rx.StudentT(3)).fit(seed=2)).rows()
    np.testing.assert_allclose(rows["leverage"], (stackloss.X * np.linalg.pinv(stackloss.X).T).sum(axis=1))
    assert list(rows["weight"].nsmallest(2).index) == [21, 4]
    assert rows["weight"].median() == pytest.approx(1)


def test_a_heavy_tails_small_scale_does_not_make_outliers_of_clean_rows():
    y = np.append(stats.norm.ppf((np.arange(3000) + 0.5) / 3000), 6)
    rows = rx.InfluenceAnalyzer(rx.EllipticalModel(y, family=rx.Cauchy()).fit(seed=3)).rows()
    assert list(rows.index[rows["probability"] > 0.01]) == [3000]
