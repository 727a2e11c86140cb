import itertools

import numpy as np
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext.priors import Uniform

from .calibration import DRAWS, FALSE_ALARM, Case, library_sampler, smallest_p_value

METHODS = ["independence", "hmc", "random-walk"]
FIXED = [
    rx.Normal(),
    rx.StudentT(3),
    rx.Cauchy(),
    rx.Laplace(),
    rx.Logistic(),
    rx.ExponentialPower(-0.5),
    rx.RamsayNovick(0.05, 2),
    rx.ExtendedPower(5, 0.4),
    rx.LogPareto(),
    rx.ContaminatedNormal(0.1, 25),
    rx.Slash(2),
    rx.StudentT(5, unit_variance=True),
    rx.Custom(lambda u: -np.sqrt(1 + 2 * u)),
]
LEARNED = [
    rx.StudentT(Uniform(1, 12)),
    rx.ExponentialPower(Uniform(-0.5, 1)),
    rx.RamsayNovick(Uniform(0.05, 0.2), Uniform(1, 1.5)),
    rx.ExtendedPower(Uniform(4, 9), Uniform(0, 1)),
    rx.LogPareto(Uniform(0.9, 0.99)),
    rx.ContaminatedNormal(Uniform(0.01, 0.3), 25),
    rx.Slash(Uniform(1, 6)),
]
SHAPES = [{"n": 8}, {"n": 15, "p": 2}, {"n": 15, "p": 1, "k": 2}]
CASES = [Case(family, **shape) for family in FIXED + LEARNED for shape in SHAPES]

# A posterior that a sampler finds hard must still be calibrated: its draws count, warning or no.
pytestmark = pytest.mark.filterwarnings("ignore::robust_ext.ConvergenceWarning")


@pytest.mark.parametrize(
    ("case", "method"),
    [(CASES[3 * i + i % 3], METHODS[(i + i // 3) % 3]) for i in range(len(CASES) // 3)],
    ids=str,
)
def test_short_calibration(case, method):
    """Each family once, with the models and the samplers in turn."""
    assert smallest_p_value(case, library_sampler(method), 120) > FALSE_ALARM


@pytest.mark.slow
@pytest.mark.parametrize(("case", "method"), list(itertools.product(CASES, METHODS)), ids=str)
def test_long_calibration(case, method):
    assert smallest_p_value(case, library_sampler(method), 400, seed=1) > FALSE_ALARM


@pytest.mark.parametrize("hastings", [True, False])
def test_a_sampler_that_forgets_the_hastings_ratio_fails(hastings):
    def sampler(model, rng):
        pilot = library_sampler("auto")(model, rng)
        proposal = stats.multivariate_t(pilot.mean(0), np.cov(pilot.T), df=6)
        points = proposal.rvs(20 * DRAWS + 100, random_state=rng)
        scores = model.problem.log_posterior(points) - hastings * proposal.logpdf(points)
        chain = [int(np.argmax(scores[:100]))]
        for i, threshold in enumerate(rng.exponential(size=20 * DRAWS), start=100):
            chain.append(i if scores[i] - scores[chain[-1]] > -threshold else chain[-1])
        return points[chain[20::20]]

    calibrated = smallest_p_value(Case(rx.StudentT(3), n=15, p=2), sampler, 120) > FALSE_ALARM
    assert calibrated == hastings
