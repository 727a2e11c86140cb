import numpy as np
import pytest
from scipy import stats

import robust_ext as rx
from robust_ext.screening import screen


def found(y, x=None, **options):
    return screen(rx.EllipticalModel(y, x, rx.Normal(), **options).problem)


def simulate(rng, n, p, k=1):
    x = rng.normal(size=(n, p))
    return x.sum(axis=1, keepdims=True) + rng.normal(size=(n, k)), x


@pytest.mark.parametrize(("n", "p", "k"), [(10, 1, 1), (20, 3, 1), (40, 10, 1), (300, 5, 1), (30, 1, 3)])
def test_false_alarms_are_rare(n, p, k):
    rng = np.random.default_rng([n, p, k])
    alarms = sum(len(found(*simulate(rng, n, p, k)).outliers) > 0 for _ in range(200))
    assert alarms <= stats.binom(200, 0.05).ppf(0.999)


@pytest.mark.parametrize(("n", "p"), [(20, 1), (60, 10), (2000, 20)])
def test_shifted_rows_are_found(n, p):
    rng, alarms = np.random.default_rng(n), 0
    for _ in range(20):
        y, x = simulate(rng, n, p)
        y[: n // 20] += 8
        alarms += 0 in found(y, x).outliers
    assert alarms >= 17


def test_a_tight_remote_cluster_is_found_and_good_leverage_is_not():
    y, x = simulate(np.random.default_rng(1), 200, 3)
    x[:40, 0] += 10
    x[40:45, 1] += 15
    y[40:45] += 15
    outliers = set(found(y, x).outliers)
    assert outliers >= set(range(40))
    assert not outliers & set(range(40, 45))


@pytest.mark.parametrize(("shift", "least", "most"), [(10, 92, 100), (0, 0, 13)], ids=["bad", "good"])
def test_a_remote_cluster_that_least_squares_could_pass_through(shift, least, most):
    rng, alarms = np.random.default_rng(4), 0
    for _ in range(100):
        y, x = simulate(rng, 100, 1)
        x[:20] += 10
        y[:20] += 10 + shift
        alarms += len(found(y, x).outliers) > 0
    assert least <= alarms <= most


def test_a_large_remote_cluster_is_named_whole():
    y, x = simulate(np.random.default_rng(5), 3000, 10)
    x[:600, 0] += 20
    y[:600] += 20 - 5
    outliers = found(y, x).outliers
    assert np.count_nonzero(outliers < 600) >= 597
    assert np.count_nonzero(outliers >= 600) <= 3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("n", "p", "share"), [(400, 4, 0.25), (1000, 30, 0.38), (3000, 0, 0.12)])
def test_a_large_group_shifted_a_little_is_found(n, p, share, sign):
    y, x = simulate(np.random.default_rng(n), n, p)
    size = int(share * n)
    y[:size] += 4.6 * sign
    outliers = found(y, x if p else None).outliers
    assert np.count_nonzero(outliers < size) > 0.9 * size
    assert np.count_nonzero(outliers >= size) < 0.1 * size


@pytest.mark.parametrize("errors", ["uniform", "binary", "mildly skewed"])
def test_errors_that_are_merely_not_normal_are_not_split_in_two(errors):
    rng = np.random.default_rng(6)
    y = {
        "uniform": rng.random(2000),
        "binary": rng.random(2000) < 0.3,
        "mildly skewed": rng.gamma(9, size=2000),
    }
    assert len(found(y[errors]).outliers) < 40


def test_residuals_are_the_studentised_deletion_residuals():
    y, x = simulate(np.random.default_rng(2), 25, 2)
    result, design = found(y, x), np.column_stack([np.ones(25), x])
    hat = design @ np.linalg.pinv(design)
    residuals, spare = y[:, 0] - hat @ y[:, 0], 1 - hat.diagonal()
    exact = residuals / np.sqrt(spare * (residuals @ residuals - residuals**2 / spare) / 21)
    np.testing.assert_allclose(result.residuals, exact)
    np.testing.assert_allclose(result.row_p_values, 2 * stats.t(21).sf(np.abs(exact)))


@pytest.mark.parametrize("seed", range(30))
def test_shifts_and_units_change_nothing(seed):
    rng = np.random.default_rng(seed)
    y, x = simulate(rng, rng.integers(12, 80), rng.integers(1, 4), rng.integers(1, 3))
    y[:3] += rng.uniform(2, 9)
    first = found(y, x)
    second = found((y + 1e3) * 10.0 ** rng.uniform(-8, 8), (x - 1e4) * 10.0 ** rng.uniform(-8, 8, x.shape[1]))
    np.testing.assert_array_equal(first.outliers, second.outliers)
    np.testing.assert_allclose(first.residuals, second.residuals, atol=1e-6)


def test_weights_are_copies():
    rng = np.random.default_rng(3)
    y, x = simulate(rng, 30, 1)
    y[:3] += [[9], [-10], [1e6]]
    weights = np.append([2, 1, 0], rng.integers(1, 3, 27))
    rows = np.repeat(np.arange(30), weights)
    weighted, copied = found(y, x, weights=weights), found(y[rows], x[rows])
    assert set(weighted.outliers) == set(rows[copied.outliers])
    assert set(weighted.outliers[:2]) == {0, 1}
    assert 2 not in weighted.outliers
    np.testing.assert_allclose(weighted.residuals[rows], copied.residuals)


def test_error_bars_offsets_and_known_scales_count():
    y = stats.norm.ppf(np.linspace(0.03, 0.97, 20))
    y[0] = 12
    first = np.arange(20) == 0
    assert list(found(y).outliers) == [0]
    assert not len(found(y, relative_scale=np.where(first, 10, 1)).outliers)
    assert not len(found(y, offset=12 * first).outliers)
    assert not len(found(y, scale=5).outliers)
    assert list(found([0.5375, 1.0945, 1.4222, -5], scale=0.45).outliers) == [3]


def test_small_categories():
    rng = np.random.default_rng(4)
    y = rng.normal(size=46)
    y[[0, 1, 4]] += 15
    model = rx.EllipticalModel.from_formula("y ~ g", {"y": y, "g": list("a" + "bb" + "ccc" + "de" * 20)})
    result = screen(model.problem)
    assert list(result.lone) == [0]
    assert len(result.outliers) == 2
    assert {*result.outliers, *result.ambiguous} == {1, 2, 4}


def test_ties_and_exact_fits():
    rng, x = np.random.default_rng(5), np.arange(16.0)
    assert list(found(np.append(x[:15], 1000), x).outliers) == [15]
    assert not len(found(x, x).outliers)
    rounded = np.round(rng.normal(size=300) / 2)
    assert not len(found(rounded).outliers)
    assert list(found(np.append(rounded, 9)).outliers) == [300]
    assert not len(found(np.arange(60) % 3 == 0).outliers)
