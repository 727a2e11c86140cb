import numpy as np
import pytest

import robust_ext as rx


def model(n=30, p=2, **options):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return rx.EllipticalModel(X.sum(1) + rng.standard_t(3, n), X, **options)


@pytest.mark.parametrize(("n", "method"), [(30, "random-walk"), (30_000, "independence"), (30_000, "hmc")])
def test_threads_do_not_change_the_draws(n, method):
    one, three = (model(n, 6).fit(draws=60, seed=1, threads=threads, method=method) for threads in (1, 3))
    np.testing.assert_array_equal(one.draws, three.draws)
    assert one.log_evidence == three.log_evidence
    assert len({chain.tobytes() for chain in one.draws}) == 4


@pytest.mark.parametrize("method", ["auto", "hmc", "random-walk"])
@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (1, 500), (3, 7), (9, 100)])
def test_draws_fixes_the_length(chains, draws, method):
    post = model().fit(chains=chains, draws=draws, seed=2, method=method)
    assert post.draws.shape == (chains, draws, 5)
    assert np.isfinite(post.draws).all()


@pytest.mark.parametrize("ess", [1, 100, 20_000])
def test_the_ess_asked_for_is_reached(ess):
    table = model().fit(ess=ess, seed=3).summary()
    assert table[["ess_bulk", "ess_tail"]].to_numpy().min() >= ess
    assert table["r_hat"].max() <= 1.01


def test_auto_measures_which_sampler_suits():
    assert model(1000, 10).fit(seed=4).sample.method == "independence"
    assert model(110, 70, family=rx.StudentT(4)).fit(seed=4, ess=200).sample.method == "hmc"


def test_a_sampler_that_cannot_cope_says_why():
    with pytest.warns(rx.ConvergenceWarning, match='because .*; try method="auto"'):
        post = model(60, 55, family=rx.Cauchy()).fit(seed=5, draws=300, method="independence")
    assert not post.converged


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "nuts"}, ValueError, "method 'nuts' is not known"),
        ({"ess": 0}, ValueError, "ess must be positive"),
        ({"ess": float("nan")}, ValueError, "ess must be a finite"),
        ({"ess": 1e12}, ValueError, "ess is too large"),
        ({"draws": 10**10}, ValueError, "draws is too large"),
        ({"draws": 2.5}, TypeError, "draws must be an integer"),
        ({"chains": 0}, ValueError, "chains must be at least 1"),
        ({"chains": 10**6}, ValueError, "chains must be at most"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"seed": -1}, ValueError, "seed must be at least 0"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        model().fit(**options)
