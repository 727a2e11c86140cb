import warnings

import numpy as np
import pytest

import robust_ext as rx

from .random_problems import random_problem


def outcome(seed):
    """Whether the fit converged; None if the problem is refused as improper."""
    arguments, _ = random_problem(seed)
    try:
        model = rx.EllipticalModel(**arguments)
    except ValueError:
        assert np.ptp(arguments["y"]) == 0, seed
        return None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rx.ConvergenceWarning)
        post = model.fit(seed=seed, threads=1)
    assert np.isfinite(post.draws).all(), seed
    assert np.isfinite([post.log_evidence, post.log_evidence_error]).all(), seed
    table = post.summary()
    reached = table[["ess_bulk", "ess_tail"]].to_numpy().min() >= 2000 and table["r_hat"].max() <= 1.01
    assert post.converged == (not caught), seed
    assert reached or not post.converged, seed
    return post.converged


@pytest.mark.parametrize("seed", range(36))
def test_a_few_random_problems(seed):
    assert outcome(seed) is not False


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1000])
def test_nearly_all_random_problems_converge(first):
    outcomes = {seed: outcome(seed) for seed in range(first, first + 1000)}
    proper = [seed for seed, converged in outcomes.items() if converged is not None]
    failed = [seed for seed in proper if not outcomes[seed]]
    print(f"{len(proper)} proper problems; not converged: {failed}")
    assert len(failed) <= 0.01 * len(proper)


def within_breakdown(seed):
    arguments, bad = random_problem(seed)
    n, p = len(arguments["y"]), 1 + (0 if arguments["X"] is None else arguments["X"].shape[1])
    return len(bad) > 0 and n - len(bad) > (n + p + 1) // 2 and n > max(15, 3 * p)


@pytest.mark.parametrize("seed", [seed for seed in range(200) if within_breakdown(seed)])
def test_the_high_breakdown_fit_is_as_tight_as_one_that_knows_the_outliers(seed):
    arguments, bad = random_problem(seed)
    problem = rx.EllipticalModel(**arguments | {"scale": 1}).problem
    X, y = problem.table[:, :-1], problem.table[:, -1]
    n, p = X.shape
    good, units = np.setdiff1d(np.arange(n), bad), np.abs(X).max(0)
    informed = np.linalg.lstsq(X[good] / units, y[good], rcond=None)[0] / units

    def spread(coefficients):
        return np.sqrt(np.sort((y - X @ coefficients) ** 2)[: (n + p + 1) // 2].mean())

    assert spread(problem.high_breakdown()[0][0]) <= 1.6 * spread(informed) + 1e-9 * np.abs(y).max()
