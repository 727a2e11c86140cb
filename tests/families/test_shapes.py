"""Learned shapes, their domains, and unit variance."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robust_ext as rx
from robust_ext import priors
from robust_ext._core import builtin

from .reference import Case, extended_power, mp

WIDE = priors.LogNormal(0, 3)
UNIT = priors.Uniform(0, 1)
SMALL = priors.LogNormal(-4, 1)

# A family, and the ranges from which to draw its learned shapes.
LEARNED = [
    (rx.StudentT(WIDE), [(0.2, 1e4)]),
    (rx.StudentT(unit_variance=True), [(2.01, 100)]),
    (rx.ExponentialPower(UNIT), [(0.01, 1)]),
    (rx.ExponentialPower(UNIT, unit_variance=True), [(0.01, 1)]),
    (rx.RamsayNovick(SMALL, 1), [(1e-3, 0.3)]),
    (rx.RamsayNovick(0.05, WIDE), [(0.3, 2.2)]),
    (rx.RamsayNovick(SMALL, WIDE), [(1e-3, 0.05), (0.3, 2.2)]),
    (rx.RamsayNovick(WIDE, WIDE, limit=20), [(0.01, 2), (0.3, 4)]),
    (rx.ExtendedPower(WIDE, 0), [(3.1, 50)]),
    (rx.ExtendedPower(6, WIDE), [(1e-4, 5)]),
    (rx.ExtendedPower(WIDE, WIDE), [(1.1, 100), (0.02, 3)]),
    (rx.ExtendedPower(WIDE, WIDE, unit_variance=True), [(2, 30), (0.1, 2)]),
    (rx.LogPareto(UNIT), [(0.69, 0.9999)]),
    (rx.ContaminatedNormal(UNIT, WIDE), [(1e-4, 0.99), (1.01, 1e4)]),
    (rx.ContaminatedNormal(0.1, WIDE, unit_variance=True), [(1.01, 1e4)]),
    (rx.Slash(WIDE), [(0.1, 500)]),
]
every_learned = pytest.mark.parametrize(("family", "ranges"), LEARNED, ids=[repr(f) for f, _ in LEARNED])


def draw_shapes(ranges, count):
    return np.exp(np.random.default_rng(0).uniform(*np.log(ranges).T, (count, len(ranges))))


def fixed_at(family, shapes):
    return family.with_shapes(**dict(zip(family.learned, shapes, strict=True)))


@every_learned
@pytest.mark.parametrize("dim", [1, 3])
def test_a_learned_shape_gives_the_fixed_family(family, ranges, dim):
    shapes = draw_shapes(ranges, 25)
    members = family.members(shapes, dim)
    z = np.tile([0.0, 0.3, 1.7, 4, 30], (len(shapes), 1))
    found = zip(
        members.log_density(z), members.weight(z), members.log_tail(z), members.variance(), strict=True
    )
    for row, values in zip(shapes, found, strict=True):
        fixed = fixed_at(family, row)
        alone = fixed.members([()], dim)
        exact = alone.log_density(z[0]), alone.weight(z[0]), alone.log_tail(z[0]), fixed.variance(dim)
        assert_allclose(np.hstack(values), np.hstack(exact), rtol=1e-9, atol=1e-10)


@every_learned
@pytest.mark.parametrize("each", [40, 400])
def test_each_draw_follows_its_own_shapes(family, ranges, each):
    shapes = draw_shapes(ranges, 20)
    errors = family.members(shapes).draw(np.random.default_rng(1), each)
    assert errors.shape == (20, each, 1)
    errors = errors[..., 0]
    uniform = np.array([fixed_at(family, row).cdf(x) for row, x in zip(shapes, errors, strict=True)])
    assert_allclose(family.members(shapes).cdf(errors), uniform, atol=1e-9)
    finite = np.isfinite(errors).all(axis=1)  # LogPareto near its bound has mass beyond the floats
    assert stats.kstest(uniform[finite].ravel(), "uniform").pvalue > 1e-6


@every_learned
def test_a_learned_family_is_a_value_but_no_distribution(family, ranges):
    assert pickle.loads(pickle.dumps(family)) == family == eval(repr(family), vars(priors) | vars(rx))
    with pytest.raises(ValueError, match="with_shapes"):
        family.logpdf(0.0)
    for bad in (-2, np.nan, np.inf):
        with pytest.raises(ValueError, match="outside the family's domain"):
            family.members(np.full((1, len(ranges)), bad))


def test_interpolated_constants_do_not_depend_on_order_or_threads():
    shapes = draw_shapes([(1.5, 50), (0.05, 2)], 400)
    first, second = (builtin.ExtendedPower(2, [(1, math.inf), (0, math.inf)]) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        backwards = np.concatenate(list(pool.map(second.states, np.split(shapes[::-1], 8))))
    assert_array_equal(first.states(shapes), backwards[::-1])


def test_priors_are_cut_to_the_domain():
    assert rx.StudentT().learned == {"df": priors.Gamma(2, 0.1).truncated(low=1)}
    assert repr(rx.StudentT()) == "StudentT()"
    assert rx.StudentT(unit_variance=True).learned["df"].support == (2, math.inf)
    assert rx.ExponentialPower(priors.Flat()).learned["delta"].support == (-1, 1)
    assert rx.ExtendedPower(WIDE, 0).shape_priors(4)["c"].support == (4, math.inf)
    assert list(rx.ContaminatedNormal(UNIT, WIDE).learned) == ["eps", "ratio"]


def test_the_tail_of_a_learned_family_holds_over_its_whole_prior():
    assert rx.StudentT().tail == rx.families.Tail("redescending", 1)
    assert rx.ExtendedPower(5, priors.Uniform(0, 0.4)).tail == rx.families.Tail("redescending", 4)
    assert not rx.ExtendedPower(5, UNIT).tail.bounded
    assert rx.ExtendedPower(8, 0).tail_in(3).moments == 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rx.StudentT(0), "df must be above 0"),
        (lambda: rx.StudentT(math.nan), "df must be a finite"),
        (lambda: rx.StudentT(priors.Flat()), "prior on df must be proper"),
        (lambda: rx.StudentT(2, unit_variance=True), "df must be above 2 with unit_variance"),
        (lambda: rx.Cauchy(unit_variance=True), "finite variance"),
        (lambda: rx.LogPareto(UNIT, unit_variance=True), "finite variance"),
        (lambda: rx.ExponentialPower(-1), "delta must be above -1 and at most 1"),
        (lambda: rx.LogPareto(priors.Uniform(0, 0.5)), "rho must be above 0.6827.*no mass"),
        (lambda: rx.ContaminatedNormal(1, 9), "eps must be at least 0 and below 1"),
        (lambda: rx.ContaminatedNormal(0.1, 1), "ratio must be above 1"),
        (lambda: rx.ExtendedPower(3, -0.1), "lam must be at least 0"),
        (lambda: rx.ExtendedPower(3, 0).log_constant(3), "c must be above 3 in 3 dimensions"),
        (lambda: rx.RamsayNovick(0.3, 1, limit=0), "limit must be positive"),
        (lambda: rx.RamsayNovick(0.3, 1).log_constant(20), "cannot work in 20 dimensions.*a must be below"),
        (lambda: rx.RamsayNovick(WIDE, WIDE).generator(20), "cannot work in 20 dimensions"),
        (lambda: rx.Slash(1e6), "at most 10000"),
        (lambda: rx.Normal().log_constant(10**6), "dim must be at most"),
        (lambda: rx.StudentT().with_shapes(dof=4), "did you mean 'df'"),
        (lambda: rx.families.from_dict({"family": "Gumbel"}), "not a known family"),
    ],
)
def test_bad_shapes_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("value", ["4", None, [4], True, priors.LKJ()], ids=repr)
def test_a_shape_is_a_number_or_a_scalar_prior(value):
    with pytest.raises(TypeError, match="df must be a number"):
        rx.StudentT(value)


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        (rx.Normal, ()),
        (rx.StudentT, (2.5,)),
        (rx.Laplace, ()),
        (rx.Logistic, ()),
        (rx.ExponentialPower, (0.4,)),
        (rx.ExtendedPower, (7, 0)),
        (rx.ExtendedPower, (2, 0.3)),
        (rx.ContaminatedNormal, (0.1, 9)),
        (rx.Slash, (1.5,)),
        (rx.Custom, (lambda u: -(u**0.7),)),
    ],
)
@pytest.mark.parametrize("dim", [1, 4])
def test_unit_variance_only_rescales(kind, shapes, dim):
    plain, unit = kind(*shapes), kind(*shapes, unit_variance=True)
    assert unit.generator(dim).log_moment(2)[0] == pytest.approx(math.log(dim), abs=1e-10)
    assert unit.variance(dim) == 1
    x, centre = np.linspace(-3, 5, 3 * dim).reshape(3, dim), np.zeros(dim)
    same = plain.multivariate(centre, np.eye(dim) / plain.variance(dim))
    assert_allclose(unit.multivariate(centre, np.eye(dim)).logpdf(x), same.logpdf(x), rtol=1e-12)
    assert unit.log_generator(0, dim) == pytest.approx(plain.log_generator(0, dim), abs=1e-12)


@pytest.mark.parametrize(("a", "b", "dim"), [(0.3, 1, 2), (0.3, 1, 4), (0.05, 2, 5), (0.01, 2, 20)])
def test_ramsay_novick_joins_its_tail_smoothly_and_keeps_most_mass_in_the_core(a, b, dim):
    family = rx.RamsayNovick(a, b)
    z = np.linspace(0.01, 60, 60_000)
    pull = z * z * family.weight(z, dim)
    assert np.abs(np.diff(pull)).max() < 0.02
    assert pull[-1] == pytest.approx(dim + 1)
    limit = z[np.flatnonzero(pull > dim + 1 + 1e-9)[-1]]
    assert family.members([()], dim).log_tail(limit) < math.log(0.5)


def test_special_cases_agree():
    x = np.linspace(-9, 9, 37)
    for one, other in [
        (rx.ExponentialPower(0), rx.Normal()),
        (rx.ContaminatedNormal(0, 9), rx.Normal()),
        (rx.ExtendedPower(8, 0), rx.StudentT(7)),
        (rx.ExtendedPower(8, 1e-15), rx.StudentT(7)),
        (rx.ExtendedPower(3, 1, unit_variance=True), rx.Normal()),
        (rx.ExponentialPower(1), rx.Laplace(unit_variance=True)),
    ]:
        for name in ("logpdf", "logsf", "psi"):
            assert_allclose(
                getattr(one, name)(x), getattr(other, name)(x), rtol=1e-12, err_msg=f"{one} {name}"
            )


def test_log_pareto_has_its_published_constants():
    family = rx.LogPareto(0.95)
    assert family.ppf(0.975) == pytest.approx(1.959964, abs=1e-6)
    assert (10 * family.psi(10) - 1) * math.log(10) - 1 == pytest.approx(3.083354, abs=1e-6)


@pytest.mark.parametrize(
    ("c", "lam", "dim"), [(1.01, 1e-6, 1), (1.5, 1e-3, 3), (8, 1e-3, 100), (5, 1e-8, 10)]
)
def test_extended_power_is_normalised_when_its_mass_passes_the_floats(c, lam, dim):
    case = Case(rx.ExtendedPower(c, lam), extended_power(c, lam))
    peak = mp.exp(max(0, math.log(dim / c) / lam / 2))
    log_mass = mp.log(sum(mp.exp(case.log_integral(dim, peak, way)) for way in (-1, 1)))
    exact = math.lgamma(dim / 2) - math.log(2) - dim / 2 * math.log(math.pi) - float(log_mass)
    assert case.family.log_constant(dim) == pytest.approx(exact, rel=1e-12)
