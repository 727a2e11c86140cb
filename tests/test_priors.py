import json
import math
import pickle

import numpy as np
import pytest
from scipy import stats

from robust_ext import priors

KERNELS = [
    (priors.Normal(1, 2), stats.norm(1, 2)),
    (priors.StudentT(3, -1, 2), stats.t(3, -1, 2)),
    (priors.HalfNormal(5), stats.norm(0, 5)),
    (priors.HalfStudentT(1, 2.5), stats.cauchy(0, 2.5)),
    (priors.Gamma(2, 0.1), stats.gamma(2, scale=10)),
    (priors.InverseGamma(3, 4), stats.invgamma(3, scale=4)),
    (priors.LogNormal(1, 0.5), stats.lognorm(0.5, scale=math.e)),
]
EVERY = [
    *(prior for prior, _ in KERNELS),
    priors.Flat(),
    priors.Jeffreys().truncated(high=3),
    priors.Uniform(-1, 4).truncated(0),
    priors.MultivariateNormal([0, 1], [[2, 0.5], [0.5, 1]]),
    priors.InverseWishart(4, np.eye(2)),
    priors.LKJ(2, priors.HalfNormal(3)),
]


@pytest.mark.parametrize("cut", [(None, None), (1, None), (None, 2), (0.5, 7), (20, None)])
@pytest.mark.parametrize(("prior", "kernel"), KERNELS, ids=[repr(prior) for prior, _ in KERNELS])
def test_mass_and_median_match_scipy(prior, kernel, cut):
    prior = prior.truncated(*cut)
    above = kernel.sf(prior.support)
    assert prior.log_mass == pytest.approx(math.log(above[0] - above[1]), abs=1e-9)
    assert prior.median == pytest.approx(kernel.isf(above.mean()), rel=1e-7)


def test_improper_priors_become_proper_between_two_ends():
    assert not priors.Flat().truncated(low=0).proper
    assert not priors.Jeffreys().truncated(high=5).proper
    assert not priors.LKJ(2).proper
    flat, jeffreys = priors.Flat().truncated(1, 4), priors.Jeffreys().truncated(1, 4)
    assert (flat.proper, flat.log_mass, flat.median) == (True, pytest.approx(math.log(3)), 2.5)
    assert (jeffreys.log_mass, jeffreys.median) == (pytest.approx(math.log(math.log(4))), 2)


@pytest.mark.parametrize("prior", EVERY, ids=repr)
def test_priors_are_immutable_values(prior):
    copies = [
        pickle.loads(pickle.dumps(prior)),
        priors.from_dict(json.loads(json.dumps(prior.to_dict(), allow_nan=False))),
        eval(repr(prior), vars(priors)),
    ]
    assert {prior, *copies} == {prior}
    assert EVERY.count(prior) == 1
    with pytest.raises(AttributeError, match="immutable"):
        prior.scale = 2


def test_a_prior_does_not_follow_the_array_it_was_made_from():
    mean = np.zeros(2)
    prior = priors.MultivariateNormal(mean, np.eye(2))
    mean[0] = 5
    assert prior.mean[0] == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.Normal(0, 0), "sd must be positive"),
        (lambda: priors.Normal(math.nan, 1), "mean must be a finite"),
        (lambda: priors.Normal("0", 1), "mean must be a number"),
        (lambda: priors.Uniform(2, 1), "less than high"),
        (lambda: priors.Gamma(2, 1).truncated(high=-1), "no mass"),
        (lambda: priors.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: priors.MultivariateNormal([0, 0], [[1, 0.2], [0, 1]]), "symmetric"),
        (lambda: priors.MultivariateNormal([0], np.eye(2)), "cov has 2 rows"),
        (lambda: priors.InverseWishart(1, np.eye(3)), "df must exceed 2"),
        (lambda: priors.LKJ(1, 2.0), "scale_prior"),
        (lambda: priors.from_dict({"prior": "from_dict"}), "not a known prior"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
