"""Families and priors from text."""

import pytest

import robust_ext as rx
from robust_ext.cli import values


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("normal", rx.Normal()),
        ("student-t", rx.StudentT()),
        (" t(4) ", rx.StudentT(4)),
        ("rx.StudentT(df=priors.Gamma(2, 0.5))", rx.StudentT(rx.priors.Gamma(2, 0.5))),
        ("exponential_power(-0.5)", rx.ExponentialPower(-0.5)),
        ("RN(0.3, b=1)", rx.RamsayNovick(0.3, 1)),
    ],
)
def test_spellings(text, family):
    assert values.family(text) == family


@pytest.mark.parametrize(
    "family",
    [rx.StudentT(5, unit_variance=True), rx.StudentT(), rx.LogPareto(), rx.ContaminatedNormal(1e-5, 9)],
    ids=repr,
)
def test_a_printed_family_reads_back(family):
    assert values.family(repr(family)) == family


@pytest.mark.parametrize(
    "text", ["", "4", "t(", "t(2 + 2)", "t(-1)", "t(1, 2)", "slash", "t(*[1])", "print(1)"]
)
def test_anything_else_is_refused_and_never_run(text, capsys):
    with pytest.raises(ValueError, match="--family"):
        values.family(text)
    assert capsys.readouterr().out == ""


def test_priors_by_name():
    normal = rx.priors.Normal(0, 1)
    assert values.coefficient_priors(["Normal(mean=0, sd=1)"]) == normal
    assert values.coefficient_priors(["log(x)=Normal(0, sd=1)", "z=flat"]) == {
        "log(x)": normal,
        "z": rx.priors.Flat(),
    }
    assert values.scale("2.5") == 2.5
