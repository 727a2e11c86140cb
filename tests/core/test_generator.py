import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import robust_ext as rx
from robust_ext._core.generator import Mixture, Scaled
from robust_ext._core.members import Members

R = np.concatenate([np.linspace(-40, 40, 1201), [1e20]])


def test_scaled():
    members = Members(Scaled(rx.StudentT().generator(), 3), [[4.0]])
    assert_allclose(members.log_density(R), stats.t.logpdf(R, 4, scale=3), rtol=1e-13)
    assert_allclose(members.sum_log_density(R), stats.t.logpdf(R, 4, scale=3).sum(), rtol=1e-13)
    assert_allclose(members.weight(R), 5 / (36 + R * R), rtol=1e-13)
    assert_allclose(members.cdf(R), stats.t.cdf(R, 4, scale=3), rtol=1e-11)
    assert_allclose(members.variance(), 18)


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("eps", [0, 0.1])
def test_a_mixture_of_normals_is_the_contaminated_normal(dim, eps):
    normal = rx.Normal().generator(dim)
    mixed = Members(Mixture(normal, Scaled(normal, 3), eps), [()])
    exact = rx.ContaminatedNormal(eps, 9).members([()], dim)
    for name in ("log_density", "sum_log_density", "weight", "log_tail"):
        assert_allclose(getattr(mixed, name)(R), getattr(exact, name)(R), rtol=1e-11, err_msg=name)
    assert_allclose(mixed.variance(), exact.variance())


def test_a_mixture_learns_the_main_shapes_and_survives_far_points():
    wide = Scaled(rx.Normal().generator(), 3)
    members = Members(Mixture(rx.StudentT().generator(), wide, 0.2), [[3.0], [9.0]])
    exact = 0.8 * stats.t.pdf(R, [[3], [9]]) + 0.2 * stats.norm.pdf(R, scale=3)
    assert_allclose(members.log_density([R, R]), np.log(exact), rtol=1e-13)
    assert_allclose(members.psi([[1e300], [1e300]]), [[4e-300], [1e-299]])
    light = Members(Mixture(rx.Normal().generator(), wide, 0.2), [()])
    assert_allclose([light.log_density(1e300), light.weight(1e300)], [-np.inf, 1 / 9])


def test_bad_combinations_are_refused():
    normal = rx.Normal().generator()
    with pytest.raises(ValueError, match="factor"):
        Scaled(normal, 0)
    with pytest.raises(ValueError, match="eps"):
        Mixture(normal, normal, 1.5)
    for other in (rx.StudentT().generator(), rx.Normal().generator(2)):
        with pytest.raises(ValueError, match="second component"):
            Mixture(normal, other, 0.1)


@pytest.mark.parametrize("dim", [1, 2, 20, 100, 1000])
@pytest.mark.parametrize(
    "family",
    [rx.StudentT(0.05), rx.Slash(0.05), rx.ExponentialPower(-0.9999), rx.ContaminatedNormal(1e-6, 1e12)],
    ids=repr,
)
def test_quadrature_on_heavy_tails_cliffs_and_distant_bumps(family, dim):
    assert abs(family.generator(dim).log_moment(0)[0]) < 1e-10


def test_quadrature_sees_that_a_moment_diverges():
    generator = rx.StudentT(3).generator()
    assert generator.log_moment(3)[0] == np.inf
    assert generator.log_moment(2)[0] == pytest.approx(np.log(3), abs=1e-12)
