import numpy as np
import pytest

from robust_ext import diagnostics


def test_results_have_the_trailing_shape():
    draws = np.random.default_rng(0).standard_normal((4, 500, 2, 3)).astype(np.float32)
    described = diagnostics.describe(draws)
    np.testing.assert_allclose(described["mean"], draws.mean((0, 1), dtype=float))
    for name in ["ess_bulk", "ess_tail", "r_hat", "mcse_mean"]:
        one = getattr(diagnostics, name)(draws[:, :, 1, 2])
        assert isinstance(one, float)
        assert one == described[name][1, 2]


def test_a_vector_is_one_chain():
    assert diagnostics.r_hat(list(range(100))) == diagnostics.r_hat([range(100)]) > 1.5


def test_smoothing_leaves_its_input_alone():
    log_weights = np.random.default_rng(1).standard_normal((4, 500))
    before = log_weights.copy()
    smoothed, k = diagnostics.pareto_smooth(log_weights)
    np.testing.assert_array_equal(log_weights, before)
    assert 0 < (smoothed != before).sum() <= 3 * np.sqrt(2000) + 1
    assert k == diagnostics.pareto_k(before)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="draws must have the shape"):
        diagnostics.ess_bulk(np.zeros((1000, 3)))
    with pytest.raises(TypeError, match="draws"):
        diagnostics.ess_bulk(["a"])
    with pytest.raises(ValueError, match="log_weights"):
        diagnostics.pareto_k([0, np.nan])
    with pytest.raises(ValueError, match="efficiency"):
        diagnostics.pareto_k([0, 1], efficiency=0)
