import dataclasses

import numpy as np
import pytest
from scipy import integrate, special, stats

import robust_ext as rx
from robust_ext.efficiency import efficiency, normal_scale

from .exact import PAPER_SAMPLE, Location, paper_model, within

PAPER_FAMILIES = [
    rx.Normal(),
    rx.StudentT(15),
    rx.ExponentialPower(0.2),
    rx.ExponentialPower(0.5),
    rx.ExtendedPower(8, 0),
    rx.RamsayNovick(0.03, 2),
    rx.RamsayNovick(0.3, 1),
]


def test_the_papers_rule_picks_the_papers_family():
    comparison = rx.compare(paper_model(PAPER_SAMPLE, rx.Normal()), PAPER_FAMILIES, "influence", seed=1)
    assert comparison.best.model.family == rx.RamsayNovick(0.3, 1)
    assert comparison.table.loc["Normal()", "relative_influence"] == pytest.approx(7.42e25, rel=0.2)


def test_the_evidence_matches_quadrature_and_chooses():
    families = {"normal": rx.Normal(), "t": rx.StudentT(3)}
    comparison = rx.compare(paper_model(PAPER_SAMPLE, rx.Normal()), families, "evidence", seed=2)
    exact = [
        special.logsumexp(Location(f.logpdf).joint(PAPER_SAMPLE)) + np.log(1e-3)
        for f in (stats.norm, stats.t(3))
    ]
    assert within(comparison.table["log_evidence"], exact, comparison.table["log_evidence_error"])
    assert comparison.ranking == ("t", "normal")


def test_improper_priors_show_no_evidence(stackloss):
    comparison = rx.compare(stackloss, [rx.Normal(), rx.StudentT(4)], seed=3)
    assert "evidence" not in f"{list(comparison.table)} {comparison}"
    assert comparison.table.loc["Normal()", "elpd"] == pytest.approx(-58.749, abs=0.4)
    with pytest.raises(ValueError, match="proper priors"):
        rx.compare(stackloss, criterion="evidence")


def test_balanced_passes_over_a_family_that_predicts_badly():
    y = stats.norm.ppf((np.arange(300) + 0.5) / 300) + np.linspace(0, 1, 300) ** 8
    comparison = rx.compare(rx.EllipticalModel(y), [rx.Cauchy(), rx.Normal(), rx.StudentT(20)], seed=4)
    table = comparison.table
    assert table.loc["Cauchy()", "elpd_diff"] < -4 * table.loc["Cauchy()", "elpd_diff_se"]
    assert comparison.ranking[-1] == "Cauchy()"
    assert comparison.best_label == table["standardized_influence"].iloc[1:].idxmin()


def test_an_unconverged_fit_is_shown_but_not_measured(stackloss, monkeypatch, tmp_path):
    sample = rx.sampling.sample

    def stuck_if_cauchy(problem, **options):
        if problem.family != rx.Cauchy():
            return sample(problem, **options)
        return dataclasses.replace(sample(problem, **options | {"draws": 20}), trouble="a chain is stuck")

    monkeypatch.setattr("robust_ext.sampling.sample", stuck_if_cauchy)
    with pytest.warns(rx.ConvergenceWarning):
        report = rx.analyze(stackloss, families=[rx.Cauchy(), rx.StudentT(4)], seed=0)
    table = report.comparison.table
    assert report.comparison.ranking[-1] == "Cauchy()"
    assert table.loc["Cauchy()", ["elpd", "standardized_influence"]].isna().all()
    assert table.loc["Normal()", "elpd"] == pytest.approx(-58.749, abs=0.4)
    assert "Cauchy() did not converge" in str(report)
    report.to_html(tmp_path / "report.html")
    assert report.to_dict()["comparison"][1]["elpd"] is None


def test_efficiency_matches_closed_forms():
    assert efficiency(rx.Normal(), 3, True) == pytest.approx(1)
    assert efficiency(rx.Laplace(), 1, True) == pytest.approx(2 / np.pi, abs=1e-3)
    assert efficiency(rx.Laplace(), 2, True) == pytest.approx(np.pi / 4, abs=1e-3)
    assert normal_scale(rx.Laplace(), 1) == pytest.approx((2 / np.pi) ** 0.5, rel=2e-3)

    def mean(function):
        return integrate.quad(lambda z: function(z) * stats.norm.pdf(z), -12, 12)[0]

    exact = mean(lambda z: (4 - z * z) / (4 + z * z) ** 2) ** 2 / mean(lambda z: (z / (4 + z * z)) ** 2)
    assert efficiency(rx.StudentT(4), 1, False) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([],), ValueError, "empty"),
        (([rx.Normal],), TypeError, "families"),
        (("normal",), TypeError, "families"),
        ((None, "waic"), ValueError, "criterion"),
    ],
)
def test_bad_arguments_are_named(stackloss, arguments, error, message):
    with pytest.raises(error, match=message):
        rx.compare(stackloss, *arguments)
