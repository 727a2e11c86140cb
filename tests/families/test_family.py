"""Arguments, broadcasting and the multivariate form."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robust_ext as rx

T = rx.StudentT(4.5)
FUNCTIONS = ["logpdf", "pdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    "arguments",
    [
        (0.3,),
        (0.3, 2, 0.5),
        (np.float32(0.25), np.int8(1)),
        (0.3, [1, 2], 3),
        (0.3, 0, [[1], [2]]),
        (np.linspace(0.1, 0.9, 12).reshape(3, 4).T[::2], [1, 2, 3], [[0.5], [4]]),
        (pd.Series([0.2, 0.7]), 1, 1e200),
        (np.empty((0, 3)),),
    ],
)
def test_broadcasts_as_scipy_does(name, arguments):
    found = getattr(T, name)(*arguments)
    exact = getattr(stats.t, name)(np.asarray(arguments[0], dtype=float), 4.5, *arguments[1:])
    assert (type(found), found.shape) == (type(exact), exact.shape)
    assert_allclose(found, exact, rtol=1e-9)


def test_where_scipy_fails():
    assert rx.StudentT(4).logpdf(1e200) == pytest.approx(-2300.100, abs=1e-3)
    assert rx.StudentT(3).ppf(1e-240) == pytest.approx(-1.03311e80, rel=1e-5)
    assert rx.Laplace().logsf(800) == pytest.approx(-800 - math.log(2), rel=1e-14)
    nearly_uniform = rx.ExponentialPower(2 / 1000 - 1)
    assert stats.kstest(nearly_uniform.rvs(size=5000, rng=0), "uniform", (-(3**0.5), 12**0.5)).pvalue > 1e-6


def test_random_draws_take_sizes_and_seeds():
    assert isinstance(T.rvs(rng=0), float)
    assert T.rvs([0, 1], [[1], [2], [3]]).shape == (3, 2)
    assert T.rvs([0, 1], size=(5, 2)).shape == (5, 2)
    assert T.rvs(size=0).shape == (0,)
    assert_array_equal(T.rvs(size=9, rng=3), T.rvs(size=9, rng=np.random.default_rng(3)))
    assert stats.kstest(T.rvs(2, 3, 20_000, rng=0), stats.t(4.5, 2, 3).cdf).pvalue > 1e-6


def test_arguments_are_never_changed():
    x = np.linspace(0.1, 0.9, 5)
    for name in [*FUNCTIONS, "psi"]:
        getattr(T, name)(x)
    assert_array_equal(x, np.linspace(0.1, 0.9, 5))
    assert_array_equal(np.isnan(T.cdf(np.ma.masked_greater(x, 0.6))), x > 0.6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T.logpdf(1.0, scale=0), ValueError, "scale must be positive"),
        (lambda: T.cdf([1, 2], scale=[1, -1]), ValueError, "scale must be positive"),
        (lambda: T.logpdf(1.0, loc=math.nan), ValueError, "loc must be finite"),
        (lambda: T.logpdf("a"), TypeError, "x must be a real"),
        (lambda: T.logpdf([1j]), TypeError, "x must be a real"),
        (lambda: T.ppf(1.2), ValueError, "q must lie"),
        (lambda: T.log_generator(-1), ValueError, "u must not"),
        (lambda: T.log_constant(0), ValueError, "dim must be at least 1"),
        (lambda: T.rvs([0, 1], size=3), ValueError, "size"),
        (lambda: T.rvs(size=2.5), TypeError, "size"),
        (lambda: T.rvs(rng="a"), TypeError, "rng"),
        (lambda: T.multivariate([0, 0], np.ones((2, 2))), ValueError, "shape must be positive definite"),
        (lambda: T.multivariate([0, 0, 0], np.eye(2)), ValueError, "loc has shape"),
        (lambda: T.multivariate([0, 0], np.eye(2)).logpdf([1, 2, 3]), ValueError, "last axis of x"),
        (lambda: rx.StudentT().members([[3], [4]]).cdf(np.ones(3)), ValueError, "2 rows"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_multivariate_matches_scipy():
    loc, shape = [1, -2, 0.5], [[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]]
    ours = pickle.loads(pickle.dumps(T.multivariate(loc, shape)))
    x = ours.rvs((100, 50), rng=0)
    assert x.shape == (100, 50, 3)
    assert ours.rvs(rng=0).shape == (3,)
    assert_allclose(ours.pdf(x), stats.multivariate_t(loc, shape, 4.5).pdf(x), rtol=1e-11)
    direction = np.array([1, -1, 2])
    margin = stats.t(4.5, direction @ loc, math.sqrt(direction @ shape @ direction))
    assert stats.kstest(x.reshape(-1, 3) @ direction, margin.cdf).pvalue > 1e-6
    assert_array_equal(ours.logpdf([[np.inf, np.inf, 0], [np.nan, 0, 0]]), [-np.inf, np.nan])


def test_multivariate_ignores_units():
    stretched = T.multivariate([0, 0], np.diag([1e12, 1e-12])).logpdf([1e6, 2e-6])
    assert stretched == pytest.approx(T.multivariate([0, 0], np.eye(2)).logpdf([1, 2]), rel=1e-14)
    assert_allclose(T.multivariate(1, 4).logpdf([0, 3]), T.logpdf([0, 3], 1, 2), rtol=1e-14)


def logarithmic(low, high):
    return st.floats(math.log(low), math.log(high)).map(math.exp)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.one_of(
        st.builds(rx.StudentT, logarithmic(0.05, 1e9)),
        st.builds(rx.ExponentialPower, st.floats(-0.99, 1)),
        st.builds(rx.RamsayNovick, logarithmic(1e-4, 10), logarithmic(0.05, 10)),
        st.builds(rx.ExtendedPower, logarithmic(1.2, 1e4), logarithmic(1e-6, 10)),
        st.builds(rx.LogPareto, st.floats(0.9, 1 - 1e-9)),
        st.builds(rx.ContaminatedNormal, st.floats(0, 0.999), logarithmic(1.001, 1e8)),
        st.builds(rx.Slash, logarithmic(0.05, 1e4)),
    ),
    st.floats(0.001, 0.499),
)
def test_any_member_is_a_distribution(family, q):
    x = family.ppf(q)
    assert family.cdf(x) == pytest.approx(q, rel=1e-10)
    slope = np.diff(family.cdf(x * np.array([1 + 1e-6, 1 - 1e-6]))) / (2e-6 * abs(x))
    assert slope[0] == pytest.approx(family.pdf(x), rel=1e-3)
