"""The command line, from a file to its results."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import extras
from robust_ext.cli import commands, main

STACKLOSS = str(rx.datasets.path("stackloss"))
FORMULA = "stack_loss ~ Air_Flow + Water_Temp + Acid_Conc"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        returned = main(list(arguments))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return run


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def shop(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60), "kind": ["=A1", "007", "7"] * 20, "bar": [1, 2] * 30})
    frame["y"] = 2 * frame["x"] + frame["bar"] * rng.normal(size=60)
    frame["name"] = [f"shop {i}" for i in range(60)]
    frame.loc[4, "y"] = 90
    frame.to_csv(tmp_path / "shop.csv", index=False)
    return frame


def test_the_example_names_row_21_and_equals_the_file(run):
    printed = run("example", "--copy", "copy.csv")
    assert "21" in printed.partition(" are outliers")[0]
    assert run("analyze", "copy.csv", FORMULA) == printed


def test_a_european_export_gives_the_same_numbers(run, tmp_path):
    table = rx.datasets.stackloss().astype(float).rename(columns=lambda name: name.replace("_", " ").upper())
    text = table.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "export.csv").write_bytes(f"\ufeffPlant;;;\r\n\r\n{text}".encode())
    assert run("fit", "export.csv", FORMULA, "--json") == run("fit", STACKLOSS, FORMULA, "--json")
    spaced = strict(run("fit", "export.csv", "log(stack loss) ~ air flow", "--json"))
    assert spaced["estimates"][1]["name"] == "air flow"


def test_options_reach_the_model(run, shop):
    options = ["--family", "t(4)", "--relative-scale", "bar", "--weights", "bar", "--seed", "5"]
    options += ["--prior", "x=Normal(0, 3)", "--scale", "HalfNormal(2)"]
    printed = strict(run("fit", "shop.csv", "y ~ x", *options, "--json"))
    model = rx.EllipticalModel.from_formula(
        "y ~ x",
        shop,
        rx.StudentT(4),
        relative_scale="bar",
        weights="bar",
        prior={"x": rx.priors.Normal(0, 3)},
        scale=rx.priors.HalfNormal(2),
    )
    assert [row["mean"] for row in printed["estimates"]] == model.fit(seed=5).summary()["mean"].tolist()


def test_analyze_writes_everything_asked_for(run, shop, tmp_path):
    files = ["--report", "r.html", "--save", "f.npz", "--json", "r.json", "--output", "rows.csv"]
    printed = run("analyze", "shop.csv", "y ~ x", "--relative-scale", "bar", "--label", "name", *files)
    document = strict((tmp_path / "r.json").read_text())
    assert document["outliers"][0]["row"] == "shop 4"
    assert "shop 4" in printed
    assert "shop 4" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert pd.read_csv("rows.csv", index_col="row").loc["shop 4", "outlier"]
    assert repr(rx.load("f.npz").model.family) == document["family"]


def test_moments_that_do_not_exist_are_null(run, tmp_path):
    (tmp_path / "few.csv").write_text("y\n1\n2.5\n4\n")
    assert (
        strict(run("fit", "few.csv", "y ~ 1", "--family", "normal", "--json"))["estimates"][0]["sd"] is None
    )


def test_predictions_keep_rows_categories_and_text(run, shop, tmp_path):
    run("fit", "shop.csv", "y ~ x + C(kind)", "--save", "f.npz")
    (tmp_path / "new.csv").write_text("KIND,x\n007,1\n7,\n7,2\n")
    table = pd.read_csv(io.StringIO(run("predict", "f.npz", "new.csv", "--kind", "observation")))
    new = pd.DataFrame({"kind": ["007", "7", "7"], "x": [1, np.nan, 2]})
    expected = rx.load("f.npz").predict(new, "observation")
    np.testing.assert_allclose(table[["mean", "lower", "upper"]], expected)
    assert table["row"].tolist() == [1, 2, 3]
    assert strict(run("predict", "f.npz", "new.csv", "--json"))[1]["mean"] is None

    scored = pd.read_csv(io.StringIO(run("predict", "f.npz", "shop.csv", "--surprise")), index_col="row")
    assert scored["tail_probability"].idxmin() == 5
    assert scored.loc[1, "kind"] == "'=A1"


def test_several_responses_are_predicted_side_by_side(run, shop):
    run("fit", "shop.csv", "x + y ~ 1", "--save", "f.npz")
    header = run("predict", "f.npz", "shop.csv").partition("\n")[0]
    assert header == "row,mean[x],mean[y],lower[x],lower[y],upper[x],upper[y]"


def test_returns_are_derived_from_prices_in_fits_groups_and_predictions(run):
    rng = np.random.default_rng(0)
    prices = pd.DataFrame({"Close A": np.exp(rng.normal(size=40).cumsum()), "b": rng.normal(size=40)})
    prices.assign(g=["u", "v"] * 20).to_csv("prices.csv", index=False)
    changes = pd.DataFrame({"a": np.log(prices["Close A"]).diff(), "b": prices["b"].diff()})
    formula = "diff(log(close a)) ~ diff(b)"
    printed = strict(run("fit", "prices.csv", formula, "--save", "f.npz", "--json"))
    expected = rx.EllipticalModel.from_formula("a ~ b", changes).fit(seed=0)
    assert [row["mean"] for row in printed["estimates"]] == expected.summary()["mean"].tolist()
    assert printed["dropped"] == [1]
    predicted = pd.read_csv(io.StringIO(run("predict", "f.npz", "prices.csv", "--surprise")))
    np.testing.assert_allclose(predicted["distance"], expected.surprise(changes)["distance"])
    groups = strict(run("fit", "prices.csv", formula, "--by", "g", "--json"))
    assert {row["rows"] for row in groups["estimates"]} == {19}


def test_a_dot_stands_for_the_other_columns(run):
    names = [row["name"] for row in strict(run("fit", STACKLOSS, "stack_loss ~ .", "--json"))["estimates"]]
    assert names[1:4] == ["Air_Flow", "Water_Temp", "Acid_Conc"]


def test_groups_are_fitted_on_their_own(run, shop):
    printed = run("analyze", "shop.csv", "y ~ x", "--by", "kind", "--relative-scale", "bar", "-o", "g.csv")
    table = pd.read_csv("g.csv", dtype=str).groupby("kind").first()
    assert table["robust_needed"].to_dict() == {"'=A1": "False", "007": "True", "7": "False"}
    assert table.loc["007", "outlier_rows"] == "5"
    assert "007" in printed
    document = strict(
        run("fit", "shop.csv", "y ~ x", "--by", "kind", "--by", "bar", "--family", "t(4)", "--json")
    )
    assert len({(row["kind"], row["bar"]) for row in document["estimates"]}) == 6


@pytest.mark.filterwarnings("default::robust_ext.RobustWarning")
def test_a_failing_group_is_named_and_loses_no_other(run, shop, capsys):
    shop.assign(lot=[10] * 30 + [9] * 29 + [1]).to_csv("lots.csv", index=False)
    assert main(["fit", "lots.csv", "y ~ x", "--by", "lot", "--family", "t(4)", "--json"]) == 0
    printed = capsys.readouterr()
    assert printed.err == "robust-ext: warning: these groups failed or did not converge: 1\n"
    assert [row["lot"] for row in strict(printed.out)["estimates"]] == [9, 9, 9, 10, 10, 10]
    assert "too few rows" in strict(printed.out)["errors"][0]["reason"]


def test_new_observations_need_their_error_bars(run, shop):
    run("fit", "shop.csv", "y ~ x", "--relative-scale", "bar", "--save", "f.npz")
    shop[["x"]].to_csv("new.csv", index=False)
    assert len(run("predict", "f.npz", "new.csv").splitlines()) == 61
    assert "--relative-scale" in run("predict", "f.npz", "new.csv", "--kind", "observation", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "COMMAND"),
        (["analyze", "shop.csv"], "required: formula"),
        (["fit", "absent.csv", "y ~ x"], "absent.csv: No such file"),
        (["fit", "shop.csv", "y ~ knd"], "did you mean 'kind'"),
        (["fit", "shop.csv", "y ~ kind"], r"'=A1' is not a number"),
        (["fit", "shop.csv", "y"], 'needs one "~"'),
        (["fit", "shop.csv", "y ~ x +"], "cannot read the formula"),
        (["fit", "shop.csv", "name ~ x"], "name"),
        (["fit", "shop.csv", "y ~ log(x)"], "row"),
        (["fit", "shop.csv", "y ~ diff(log(x))"], "positive values, unlike that of row 2"),
        (["fit", "shop.csv", "y ~ diff(name)"], "needs numbers"),
        (["fit", "shop.csv", "y ~ x", "--family", "studnt"], "did you mean 'StudentT'"),
        (["fit", "shop.csv", "y ~ x", "--family", "t(3)", "--family", "t(4)"], "one --family"),
        (["fit", "shop.csv", "y ~ x", "--seed", "-1"], "seed"),
        (["fit", "shop.csv", "y ~ x", "--weights", "x"], "weights"),
        (["fit", "shop.csv", "y ~ x", "--json", "shop.csv"], "would overwrite the data file"),
        (["fit", "shop.csv", "y ~ x", "--save", "a", "-o", "a"], "would overwrite the file of --save"),
        (["fit", "shop.csv", "y ~ x", "--report", "absent/r.html"], "there is no folder"),
        (["fit", "shop.csv", "y ~ x", "--by", "kind", "--save", "f.npz"], "with --by use --output"),
        (["fit", "shop.csv", "y ~ x", "--by", "name"], "no group could be fitted"),
        (["predict", "shop.csv", "shop.csv"], "shop.csv"),
    ],
)
def test_a_mistake_gives_one_line(run, shop, arguments, message):
    (line,) = run(*arguments, status=2).splitlines()
    assert line.startswith("robust-ext: error: ")
    assert message in line


def test_a_missing_extra_is_reported_before_any_work(run, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr(commands, "analyze", pytest.fail)
    assert "pip install matplotlib jinja2" in run("example", "--report", "r.html", status=2)


def test_help_loads_no_heavy_module_and_data_may_be_piped():
    def python(*arguments, **options):
        return subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, check=True, **options
        )

    imported = python("-X", "importtime", "-m", "robust_ext", "--help").stderr
    assert not [name for name in ("pandas", "formulaic", "matplotlib", "scipy.stats") if name in imported]
    piped = python("-m", "robust_ext", "fit", "-", "time ~ 1", input=rx.datasets.path("newcomb").read_text())
    assert "66 rows" in piped.stdout
    assert piped.stderr == ""
