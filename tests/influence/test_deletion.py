import tracemalloc

import numpy as np
import pytest
from scipy import stats

import robust_ext as rx

from .exact import PAPER_SAMPLE, Location, normal_fit, normal_rows, paper_model, within


def test_normal_errors_match_closed_forms_at_the_defaults(classic):
    _, _, estimates, terms = normal_rows(classic.X, classic.y, classic.relative_scale)
    post = classic.fit(seed=1)
    deletion, loo = rx.InfluenceAnalyzer(post).case_deletion(), post.loo()
    assert np.abs((deletion.estimates - estimates) / post.draws.std(axis=(0, 1))).to_numpy().max() < 0.2
    assert np.abs(loo.pointwise - terms).max() < 0.2
    assert within(loo.elpd, terms.sum(), loo.error)
    assert loo.se == pytest.approx(terms.std(ddof=1) * len(terms) ** 0.5, rel=0.05)


def test_loo_repairs_the_row_that_reweighting_cannot_reach():
    y = np.append(stats.norm.ppf((np.arange(20) + 0.5) / 20), 20)
    loo = rx.EllipticalModel(y, family=rx.Normal()).fit(seed=2).loo()
    assert list(loo.refitted[loo.refitted].index) == [20]
    assert within(loo.pointwise[20], normal_rows(np.ones((21, 1)), y)[3][20], loo.pointwise_error[20])
    assert "row 20" in str(loo)


@pytest.mark.parametrize("df", [1, 15])
def test_shifts_and_divergences_match_quadrature(df):
    exact = Location(stats.t(df).logpdf)
    full = exact.joint(PAPER_SAMPLE)
    without = np.array([full - exact.row(y) for y in PAPER_SAMPLE])
    post = paper_model(PAPER_SAMPLE, rx.StudentT(df)).fit(ess=8000, seed=3)
    deletion = rx.InfluenceAnalyzer(post).case_deletion()
    shifts = (exact.mean(without) - exact.mean(full)) / post.draws.std()
    assert within(deletion.shifts["Intercept"], shifts, deletion.errors["Intercept"])
    divergences = [
        stats.entropy(np.exp(full - full.max()), np.exp(each - each.max()) + 1e-300) for each in without
    ]
    assert within(deletion.kl, divergences, deletion.kl_error)


def _several_responses():
    rng = np.random.default_rng(4)
    y = rng.normal(size=(18, 2)) @ [[1, 0.5], [0, 1]]
    y[0] = 5, -5
    extras = {"weights": rng.uniform(0.5, 2.5, 18), "offset": rng.normal(size=(18, 2)) / 5}
    return rx.EllipticalModel(y, family=rx.StudentT(5), relative_scale=rng.uniform(0.5, 2, 18), **extras)


@pytest.mark.parametrize("case", ["two modes", "learned shape", "kinked", "several responses"])
def test_other_families_match_refitting_every_row(case, stars, stackloss, named):
    model = {
        "two modes": lambda: stars.with_family(rx.StudentT(1.5)),
        "learned shape": lambda: named("phones").with_family(rx.StudentT()),
        "kinked": lambda: stackloss.with_family(rx.Laplace()),
        "several responses": _several_responses,
    }[case]()
    post = model.fit(seed=4)
    quick, brute = rx.InfluenceAnalyzer(post), rx.InfluenceAnalyzer(post, refit="always", seed=5)
    for measure, by_row in (("case_deletion", "kl"), ("local_influence", "log_bayes_factor")):
        found, expected = (getattr(each, measure)() for each in (quick, brute))
        assert expected.refitted.all()
        assert not found.refitted.all()
        assert within(found.shifts, expected.shifts, np.hypot(found.errors, expected.errors))
        assert np.abs(getattr(found, by_row) - getattr(expected, by_row)).max() < 0.2


def test_a_deletion_that_revives_an_unvisited_mode_is_refitted():
    # Two tight clusters: the row of weight 1 holds the fit to the first by many powers of ten.
    y, weights = np.array([0.0, 0.0, 1000.0]), np.array([1.0, 2.0, 2.0])
    post = rx.EllipticalModel(y, family=rx.StudentT(3), scale=1, weights=weights).fit(seed=6)
    assert post.draws.max() < 100
    deletion = rx.InfluenceAnalyzer(post).case_deletion()
    assert list(deletion.refitted) == [True, True, False]
    assert deletion.estimates.iloc[0, 0] == pytest.approx(500, abs=70)


def test_a_group_by_labels_or_by_mask(stars):
    giants = [11, 20, 30, 34]
    kept = ~stars.index.isin(giants)
    post = stars.fit(seed=7)
    influence = rx.InfluenceAnalyzer(post)
    group = influence.case_deletion(giants)
    sds = post.draws.std(axis=(0, 1))
    assert within(
        group.estimates.iloc[0], normal_fit(stars.X[kept], stars.y[kept])[0], group.errors.iloc[0] * sds
    )
    assert group.estimates.equals(influence.case_deletion(~kept).estimates)
    assert not influence.case_deletion([1, 2]).refitted.iloc[0]
    with pytest.raises(ValueError, match="no row 99"):
        influence.case_deletion([1, 99])
    with pytest.raises(ValueError, match="every row"):
        influence.case_deletion(stars.index)


@pytest.fixture
def sparse():
    rng = np.random.default_rng(8)
    data = {"g": list("a" * 12 + "b" * 12 + "cc" + "d"), "x": rng.normal(size=27), "y": rng.normal(size=27)}
    return rx.EllipticalModel.from_formula("y ~ g + x", data, rx.Normal())


def test_a_lone_row_leaves_its_coefficient_unidentified(sparse):
    post = sparse.fit(seed=8)
    influence = rx.InfluenceAnalyzer(post)
    with pytest.warns(rx.RobustWarning, match=r"row 26 leaves g\[T.d\] unidentified"):
        deletion = influence.case_deletion()
    assert deletion.unidentified == {26: ["g[T.d]"]}
    assert deletion.estimates.isna().to_numpy().sum() == 1
    assert deletion.kl[26] == np.inf
    with pytest.warns(rx.RobustWarning, match="leaves contrast unidentified"):
        influence.case_deletion(of={"contrast": lambda d: d["g[T.d]"] - d["g[T.b]"], "x": "x"})
    with pytest.warns(rx.RobustWarning, match="cannot predict row 26"):
        loo = post.loo()
    assert within(
        loo.elpd, normal_rows(np.delete(sparse.X[:26], 3, axis=1), sparse.y[:26])[3].sum(), loo.error
    )


def test_deleting_a_whole_category_still_gives_the_other_coefficients(sparse):
    post = sparse.fit(seed=9)
    with pytest.warns(rx.RobustWarning, match=r"g\[T.c\] unidentified"):
        group = rx.InfluenceAnalyzer(post).case_deletion([24, 25])
    x, y = np.delete(np.delete(sparse.X, [24, 25], axis=0), 2, axis=1), np.delete(sparse.y, [24, 25])
    errors = (group.errors.iloc[0] + 0.02) * post.draws.std(axis=(0, 1))
    assert within(group.estimates.iloc[0].dropna(), normal_fit(x, y)[0], errors.dropna())


def test_a_proper_prior_keeps_it_identified(sparse):
    post = sparse.with_priors(rx.priors.Normal(0, 5)).fit(seed=10)
    deletion = rx.InfluenceAnalyzer(post).case_deletion()
    assert not deletion.unidentified
    assert deletion.estimates.loc[26, "g[T.d]"] == pytest.approx(0, abs=0.5)


def test_too_few_rows_to_spare_one():
    post = rx.EllipticalModel([1.0, 2.0], family=rx.Normal()).fit(seed=0)
    with pytest.warns(rx.RobustWarning, match="unidentified"):
        assert rx.InfluenceAnalyzer(post).case_deletion().estimates.isna().to_numpy().all()


def test_weights_are_copies_in_loo():
    y, weights = np.array([0.1, -0.7, 1.2, 0.5, 4.0, 1e6]), np.array([3, 2, 1, 4, 1, 0])
    terms = normal_rows(np.ones((11, 1)), np.repeat(y, weights))[3]
    loo = rx.EllipticalModel(y, family=rx.Normal(), weights=weights).fit(seed=11).loo()
    assert within(loo.elpd, terms.sum(), loo.error)
    assert loo.se == pytest.approx(terms.std(ddof=1) * 11**0.5, rel=0.03)


def test_a_large_table_is_right_in_little_memory():
    rng = np.random.default_rng(12)
    x = rng.normal(size=(30_000, 3))
    post = rx.EllipticalModel(x.sum(axis=1) + rng.normal(size=len(x)), x, rx.Normal()).fit(seed=12)
    influence = rx.InfluenceAnalyzer(post)
    tracemalloc.start()
    deletion = influence.case_deletion()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * post.draws[..., 0].size * 8 / 20
    design, y = post.model.X, post.model.y
    directions = design @ np.linalg.inv(design.T @ design)
    residuals = (y - design @ (directions.T @ y)) / (1 - (directions * design).sum(axis=1))
    exact = -directions * residuals[:, None] / post.draws.std(axis=(0, 1))[:4]
    misses = deletion.shifts.to_numpy()[:, :4] - exact
    assert misses.std() < 0.12 * exact.std()
    assert 0.4 < (misses / deletion.errors.to_numpy()[:, :4]).std() < 2
    assert not deletion.refitted.any()
