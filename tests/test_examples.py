"""The scripts in examples/ run, and their figures are those that quadrature gives."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import robust_ext as rx

from .influence.exact import Location

EXAMPLES = Path(__file__).parents[1] / "examples"
LOCATION = runpy.run_path(str(EXAMPLES / "paper_location.py"))


@pytest.mark.parametrize("sample", ["CLEAN", "CONTAMINATED"])
@pytest.mark.parametrize("family", LOCATION["PRINTED_CLEAN"], ids=repr)
def test_the_papers_tables_match_quadrature(family, sample):
    exact, values = Location(family.logpdf), LOCATION[sample]
    masses = special.softmax(exact.joint(values))
    mean = masses @ exact.grid
    variance = masses @ (exact.grid - mean) ** 2
    median = np.interp(0.5, masses.cumsum() - masses / 2, exact.grid)
    _, log_factors, influence = exact.local_influence(values)
    error = (variance / LOCATION["ESS"]) ** 0.5

    found = LOCATION["figures"](values, family)
    assert found[:2] == pytest.approx([mean, median], abs=7 * error)
    assert found[2] == pytest.approx(variance, abs=10 * error * variance**0.5)
    slack = 10 * error * np.exp(log_factors).sum() + 0.01 * abs(influence)
    assert found[3] == pytest.approx(
        abs(influence / mean), abs=(slack + 7 * error * abs(influence / mean)) / abs(mean)
    )


def test_the_papers_criterion_picks_its_family():
    model = LOCATION["model"](LOCATION["CONTAMINATED"], rx.Normal())
    choice = rx.compare(model, list(LOCATION["PRINTED_CLEAN"]), "influence", seed=1)
    assert choice.best.model.family == rx.RamsayNovick(0.3, 1)


@pytest.mark.parametrize(
    ("script", "phrases"),
    [
        ("paper_location.py", ["Tables 3 and 4", "printed", "is that of RamsayNovick(0.3, 1)"]),
        ("paper_regression.py", ["cannot be reproduced", "least under ExtendedPower(5, 0)"]),
    ],
)
def test_each_script_runs(script, phrases, capsys):
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    printed = capsys.readouterr().out
    assert [phrase for phrase in phrases if phrase not in printed] == []
