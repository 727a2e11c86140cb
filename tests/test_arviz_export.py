import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext import EllipticalModel, priors

az = pytest.importorskip("arviz")


@pytest.fixture(scope="module")
def post():
    data = rx.datasets.stackloss().rename(columns={"Water_Temp": "draw"})
    formula = "stack_loss ~ I(Air_Flow / 2) + draw"
    return EllipticalModel.from_formula(formula, data, rx.StudentT(4), prior=priors.Normal(0, 50)).fit(seed=0)


def test_the_groups_hold_the_right_numbers(post):
    exported, model = post.to_arviz(), post.model
    *coefficients, scale = post.draws[1, 7]
    expected = stats.t.logpdf(model.y, 4, model.X @ coefficients, scale)
    np.testing.assert_allclose(exported.log_likelihood["stack_loss"][1, 7], expected)
    log_prior = stats.norm.logpdf(coefficients, 0, 50).sum() - np.log(scale)
    assert float(exported.log_prior["joint"][1, 7]) == pytest.approx(log_prior)
    assert float(exported.observed_data["stack_loss"].sel(row=21)) == 15


def test_arviz_summarises_cross_validates_and_plots(post):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    exported = post.to_arviz()
    table = az.summary(exported, round_to="none")
    assert list(table.index) == ["Intercept", "I(Air_Flow ÷ 2)", "draw (column)", "scale"]
    columns = ["mean", "sd", "ess_bulk"]
    np.testing.assert_allclose(table[columns].astype(float), post.summary()[columns], rtol=1e-3)
    loo = az.loo(exported)
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(post.loo().elpd, abs=0.5)
    az.plot_trace(exported)
    assert len(pyplot.gcf().axes) >= 4
    pyplot.close("all")


def test_several_responses_weights_and_labels_of_two_levels():
    data = rx.datasets.stackloss().set_axis(pd.MultiIndex.from_product([list("abc"), range(7)]))
    post = EllipticalModel(data[["stack_loss", "Air_Flow"]], weights=np.arange(21) % 3).fit(seed=0)
    exported = post.to_arviz()
    assert exported.observed_data["y"].shape == (14, 2)
    total = exported.log_likelihood["y"].sum("row") + exported.log_prior["joint"]
    np.testing.assert_allclose(total, post.model.log_posterior(post.draws))
    assert not hasattr(post.to_arviz(log_likelihood=False), "log_likelihood")
