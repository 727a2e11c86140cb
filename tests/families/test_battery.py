"""The checks that every family passes, against mpmath."""

import copy
import json
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robust_ext as rx
from robust_ext._core.members import Members

from .reference import CASES, mp

every_family = pytest.mark.parametrize("case", CASES, ids=repr)
every_dimension = pytest.mark.parametrize(
    ("case", "dim"), [(case, dim) for case in CASES for dim in case.dims], ids=repr
)

DISTANCES = [0, 1e-200, 1e-9, 0.01, 0.7, 1.3, 2.2, 3.5, 6, 9.5, 17, 45, 80, 1e3, 1e5, 1e9, 1e50, 1e200, 1e300]


@every_dimension
def test_log_density(case, dim):
    exact = [case.log_density(z, dim) for z in DISTANCES]
    points = np.zeros((len(DISTANCES), dim))
    points[:, -1] = DISTANCES
    found = case.family.multivariate(np.zeros(dim), np.eye(dim)).logpdf(points)
    assert_allclose(found, exact, rtol=case.tolerance, atol=case.tolerance)


@every_dimension
def test_constant_and_generator(case, dim):
    family, z = case.family, [0, 0.5, 3, 40]
    assert family.log_constant(dim) == pytest.approx(float(case.log_constant(dim)), abs=1e-11)
    exact = [float(case.log_g(mp.mpf(value), dim)) for value in z]
    assert_allclose(family.log_generator(np.square(z) / 2, dim), exact, rtol=1e-12, atol=1e-12)


@every_dimension
def test_quadrature_agrees_with_the_constant_and_knows_its_error(case, dim):
    log_mass, error = case.family.generator(dim).log_moment(0)
    assert abs(log_mass) < 1e-10
    assert abs(log_mass) < 3 * error + 2e-13
    assert error < 1e-10


@every_family
def test_tail_probabilities(case):
    family = case.family
    for x in [1e-3, 0.8, 2.5, 7, 35, 800, 1e40, 1e300]:
        if case.log_density(x) == -math.inf:
            assert (family.logsf(x), family.sf(x), family.cdf(x)) == (-math.inf, 0, 1)
            continue
        log_sf = case.log_sf(x)
        close = {"rel": case.tolerance * float(min(1 - log_sf, 1e3)), "abs": 1e-310}
        assert family.logsf(x) == pytest.approx(float(log_sf), rel=case.tolerance, abs=0)
        if log_sf > -700:
            assert family.sf(x) == pytest.approx(float(mp.exp(log_sf)), **close)
            assert family.logcdf(x) == pytest.approx(float(mp.log1p(-mp.exp(log_sf))), **close)
        assert (family.cdf(-x), family.logcdf(-x)) == (family.sf(x), family.logsf(x))


@every_family
def test_quantiles_invert_the_cdf(case):
    q = np.concatenate([np.geomspace(1e-300, 1e-3, 60), np.linspace(0.001, 0.999, 2001)])
    x = case.family.ppf(q)
    finite = np.isfinite(x)
    assert_allclose(case.family.logcdf(x[finite]), np.log(q[finite]), rtol=1e-12)
    assert (q[~finite] < case.family.cdf(-1.7e308)).all()
    assert (np.diff(x[finite]) >= 0).all()
    assert_array_equal(case.family.isf(q), -x)
    assert_array_equal(case.family.ppf([0, 0.5, 1]), [-np.inf, 0, np.inf])
    assert case.family.ppf(0.5 + 2.0**-50) == pytest.approx(2.0**-50 / case.family.pdf(0), rel=1e-10, abs=0)


@every_dimension
def test_psi_and_weight(case, dim):
    z = np.array([1e-3, 0.4, 1.1, 2.9, 7, 25, 70, 1e4, 1e30])
    with mp.workdps(80):
        exact = [-mp.diff(lambda w: case.log_g(mp.exp(w), dim), mp.log(v), h=1e-20) / v**2 for v in z]
    found = case.family.weight(z, dim)
    assert_allclose(found, np.array(exact, dtype=float), rtol=1e4 * case.tolerance, atol=1e-20)
    if dim == 1:
        assert_allclose(case.family.psi(-z), -z * found, rtol=1e-12)


@every_dimension
def test_variance(case, dim):
    finite = case.family.tail_in(dim).moments > 2
    exact = float(mp.exp(case.log_mass(dim, 2) - case.log_mass(dim)) / dim) if finite else math.inf
    assert case.family.variance(dim) == pytest.approx(exact, rel=1e-10)


@every_family
def test_the_stated_tail_is_the_real_one(case):
    tail = case.family.tail
    near, far = case.family.psi([1e20, 1e40])
    assert tail.psi == (
        "bounded" if abs(far / near - 1) < 1e-6 else "unbounded" if far > near else "redescending"
    )
    assert (tail.bounded, tail.redescends) == (far < 2 * near, far < near / 2)
    index = 1e100 * float(case.family.psi(1e100)) - 1
    assert (
        index > 1e30 if tail.moments == math.inf else index == pytest.approx(tail.moments, abs=0.02, rel=1e-9)
    )


@every_dimension
def test_random_draws(case, dim):
    member = case.family.multivariate(np.zeros(dim), np.eye(dim))
    points = member.rvs(4000, rng=1)
    assert stats.kstest(member.tail_probability(points), "uniform").pvalue > 1e-6
    assert abs(np.sign(points[:, 0]).mean()) < 5 / math.sqrt(4000)
    # The tail probabilities that the test above leans on, at one distance.
    z = 1.1 * math.sqrt(dim)
    exact = mp.exp(case.log_integral(dim, z, 1) - case.log_mass(dim))
    assert member.tail_probability(np.full(dim, 1.1)) == pytest.approx(float(exact), rel=1e-10)


@every_dimension
def test_the_samplers_sum_is_the_sum_of_the_terms(case, dim):
    members = case.family.members([()], dim)
    rng = np.random.default_rng(dim)
    for n in [0, 1, 5, 16, 21, 33, 100, 512, 1500]:
        for r in (rng.standard_t(2, n), 30 * rng.normal(size=n), 10 ** rng.uniform(-300, 300, n)):
            terms = members.log_density(r, 0.7)
            with np.errstate(over="ignore"):
                assert_allclose(members.sum_log_density(r, 0.7), terms.sum(), rtol=1e-12, atol=1e-12 * n)
            one_by_one = [members.log_density_at(0.7 * value) for value in r[:40]]
            assert_allclose(terms[:40], one_by_one, rtol=1e-12, atol=1e-12)


@every_dimension
def test_the_samplers_generator_is_the_same_density(case, dim):
    sampled, exact = Members(case.family.generator(dim), [()]), case.family.members([()], dim)
    z = np.concatenate([DISTANCES, np.random.default_rng(0).uniform(0, 60, 2000)])
    assert_allclose(sampled.log_density(z), exact.log_density(z), rtol=1e-12, atol=1e-12)
    assert_allclose(sampled.psi(z[4:]), exact.psi(z[4:]), rtol=1e-8, atol=1e-9)


@every_dimension
def test_extreme_residuals_give_no_nan(case, dim):
    members = case.family.members([()], dim)
    r = np.tile([0, -0.0, 5e-324, 1e-160, 1, 1e154, -1e155, 1e300, -1.7e308, np.inf], 7)
    for factor in (1, 1e-30, 1e30):
        assert not np.isnan(members.log_density(r, factor)).any()
        assert members.sum_log_density(r, factor) == -np.inf
    assert np.isfinite(members.weight(r)).all()
    assert not np.isnan([case.family.psi(r), members.log_tail(r)]).any()


@every_family
def test_nan_stays_nan(case):
    x = np.tile([np.nan, 0.5], 30)
    for name in ("logpdf", "pdf", "cdf", "logcdf", "sf", "logsf", "ppf", "psi", "weight", "log_generator"):
        assert_array_equal(np.isnan(getattr(case.family, name)(x)), np.isnan(x), name)


@every_family
def test_a_family_is_a_value(case):
    family = case.family
    saved = json.dumps(family.to_dict(), allow_nan=False)
    copies = [
        pickle.loads(pickle.dumps(family)),
        copy.deepcopy(family),
        rx.families.from_dict(json.loads(saved)),
    ]
    if not isinstance(family, rx.Custom):
        copies.append(eval(repr(family), vars(rx)))
    for other in copies:
        assert (other, hash(other), repr(other)) == (family, hash(family), repr(family))
    assert [other.family for other in CASES].count(family) == 1
    with pytest.raises(AttributeError, match="immutable"):
        family.unit_variance = True
