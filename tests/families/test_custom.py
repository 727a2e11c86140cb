"""Tabulating a user's generator. The battery covers two more."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import robust_ext as rx


@pytest.mark.parametrize(
    "log_generator",
    [
        lambda u: -u,
        lambda u: 7 - 1e12 * u,
        lambda u: -1e-12 * u,
        lambda u: -(u**0.1),
        lambda u: -0.75 * np.log1p(4 * u),
        lambda u: -np.minimum(u, 1 + np.log1p(u)),
        lambda u: -u - (u > 2),
        lambda u: np.sin(np.minimum(u, 50)) - np.sqrt(1 + u),
    ],
)
def test_the_table_is_right_to_rounding(log_generator):
    u = np.concatenate([np.random.default_rng(0).uniform(0, 60, 20_000), np.geomspace(1e-30, 1e280, 5000)])
    found, exact = rx.Custom(log_generator).log_generator(u), log_generator(u)
    error = np.abs(found - exact) / np.maximum(1, np.abs(exact))
    assert error[exact > -1e16].max() < 1e-13
    assert error.max() < 1e-10


@pytest.mark.parametrize(
    ("log_generator", "family"),
    [
        (lambda u: np.log(0.9 * np.exp(-u) + 0.1 / 3 * np.exp(-u / 9)), rx.ContaminatedNormal(0.1, 9)),
        (lambda u: math.log((1 + u / 2) ** -2.5), rx.StudentT(4)),
        (lambda u: -2 * math.log(math.cosh(math.sqrt(u / 2))), rx.Logistic()),
    ],
)
def test_a_formula_that_underflows_keeps_its_tail(log_generator, family):
    x = [0, 3, 100, 1e4, 1e100]
    custom = rx.Custom(log_generator)
    assert_allclose(custom.logpdf(x), family.logpdf(x), rtol=1e-10)
    assert custom.tail == family.tail


def test_bounded_support():
    family = rx.Custom(lambda u: math.log(1 - 2 * u) if u < 0.5 else -math.inf)
    x, exact = np.linspace(-1.2, 1.2, 50), stats.beta(2, 2, -1, 2)
    assert_allclose([family.pdf(x), family.cdf(x)], [exact.pdf(x), exact.cdf(x)], atol=1e-12)
    assert family.variance() == pytest.approx(0.2)
    assert np.abs(family.rvs(size=1000, rng=0)).max() < 1
    assert np.isfinite(family.weight(x)).all()


def test_a_noisy_formula_is_tabulated_to_its_noise():
    x = np.linspace(0, 8, 50)
    family = rx.Custom(lambda u: -500_000.5 * np.log(1 + u / 5e5))
    assert_allclose(family.logpdf(x), rx.StudentT(1e6).logpdf(x), atol=1e-8)


@pytest.mark.parametrize(
    ("log_generator", "message"),
    [
        (lambda u: 0, "not integrable"),
        (lambda u: u, "not integrable"),
        (lambda u: -0.5 * np.log1p(u), "not integrable"),
        (lambda u: -0.5 * np.log(3 + u) - np.log(np.log(3 + u)), "not integrable"),
        (lambda u: -special.gammainc(2, 0.3 * np.sqrt(2 * u)) / 0.09, "not integrable"),
        (lambda u: np.log(u) - u, "finite at u = 0"),
        (lambda u: -math.log(u) - u, "finite at u = 0"),
        (lambda u: np.log(1 - u), "gives nan at u = 1"),
        (lambda u: np.random.default_rng(0).random(np.shape(u)) - u, "too rough"),
    ],
)
def test_what_is_no_density_is_refused(log_generator, message):
    with pytest.raises(ValueError, match=message):
        rx.Custom(log_generator)


@pytest.mark.parametrize("log_generator", [3, lambda u: None, lambda u, dim: -u])
def test_what_is_no_function_of_u_is_refused(log_generator):
    with pytest.raises(TypeError, match="log_generator must"):
        rx.Custom(log_generator)


def test_integrability_depends_on_the_dimension():
    family = rx.Custom(lambda u: -1.5 * np.log1p(u), "slow")
    assert family.tail_in(2).moments == 1
    with pytest.raises(ValueError, match=r"Custom\(slow\) is no distribution with dim=3"):
        family.log_constant(3)


@pytest.mark.parametrize("part", ["edges", "coefficients"])
def test_a_damaged_table_is_refused(part):
    description = rx.Custom(lambda u: -u).to_dict()
    with pytest.raises(ValueError, match="damaged"):
        rx.families.from_dict(description | {part: description[part][:-1]})
