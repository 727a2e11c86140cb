import numpy as np
import pytest
from scipy import special, stats

import robust_ext as rx
from robust_ext import priors

from .exact import PAPER_SAMPLE, Location, paper_model, within

SAMPLE = PAPER_SAMPLE[:3]


@pytest.mark.parametrize(
    ("prior", "distribution", "refitted"),
    [
        (priors.StudentT(3, 0, 2), stats.t(3, 0, 2), False),
        (priors.Normal(4, 0.3), stats.norm(4, 0.3), True),
    ],
)
def test_contamination_matches_quadrature(prior, distribution, refitted):
    exact = Location(stats.norm.logpdf)
    base = exact.joint(SAMPLE)
    other = base - exact.log_prior + distribution.logpdf(exact.grid)
    log_factor = special.logsumexp(other) - special.logsumexp(base)
    found = rx.InfluenceAnalyzer(paper_model(SAMPLE, rx.Normal()).fit(seed=1)).prior_influence(prior)
    assert found.refitted is refitted
    assert within(found.log_bayes_factor, log_factor, found.log_bayes_factor_error)
    assert within(found.value, np.exp(log_factor) * (exact.mean(other) - exact.mean(base)), found.error)


def test_a_prior_with_mass_where_the_first_has_none_is_refitted():
    model = rx.EllipticalModel(SAMPLE, family=rx.Normal(), prior=priors.Uniform(1, 5), scale=0.5)
    found = rx.InfluenceAnalyzer(model.fit(seed=2)).prior_influence(priors.Uniform(-5, 5))
    assert found.refitted
    assert found.estimates.iloc[0] == pytest.approx(SAMPLE.mean(), abs=0.04)


def test_an_improper_prior_gives_a_shift_but_no_bayes_factor(stackloss):
    influence = rx.InfluenceAnalyzer(stackloss.fit(seed=3))
    found = influence.prior_influence({"Air_Flow": priors.Normal(0, 0.1)})
    assert found.shifts["Air_Flow"] < -2
    assert np.isnan(found.log_bayes_factor)
    assert "undefined" in str(found)
    assert influence.prior_influence(scale=priors.HalfNormal(1)).shifts["scale"] < -0.5


def test_improper_priors_that_do_not_change_cancel(stackloss):
    model = stackloss.with_priors({"Acid_Conc": priors.Normal(0, 10)})
    found = rx.InfluenceAnalyzer(model.fit(seed=4)).prior_influence({"Acid_Conc": priors.Normal(0, 20)})
    assert found.log_bayes_factor == pytest.approx(-np.log(2), abs=0.01)


@pytest.mark.parametrize(
    ("mean", "sd", "diagnosis"), [(0.5, 1, ""), (1, 0.1, "strong prior"), (4, 0.3, "prior-data conflict")]
)
def test_power_scaling_matches_the_conjugate_model(mean, sd, diagnosis):
    model = rx.EllipticalModel(SAMPLE, family=rx.Normal(), prior=priors.Normal(mean, sd), scale=0.5)
    table = rx.InfluenceAnalyzer(model.fit(ess=20_000, seed=5)).prior_influence().power_scaling.iloc[0]
    own, data = sd**-2, 3 / 0.25
    pull = own * data * (mean - SAMPLE.mean()) / (own + data) ** 1.5
    assert within(table["prior"], pull, table["prior_error"])
    assert within(table["likelihood"], -pull, table["likelihood_error"])
    assert table["prior_sd"] == pytest.approx(-own / (own + data) / 2, abs=0.06 + 0.06 * abs(pull))
    assert table["diagnosis"] == diagnosis
