import datetime
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import EllipticalModel, priors

FIXTURES = Path(__file__).with_name("fixtures")
FORMULA = "log(stack_loss) ~ poly(Air_Flow, 2) + bs(Water_Temp, df=3) + center(Acid_Conc) + C(shift, Sum)"


@pytest.fixture(scope="module")
def data():
    return rx.datasets.stackloss().assign(shift=["day", "late", "night"] * 7, bar=np.linspace(1, 2, 21), w=2)


@pytest.fixture(scope="module")
def post(data):
    return EllipticalModel.from_formula(FORMULA, data, weights="w", relative_scale="bar").fit(ess=400, seed=0)


def reopened(post, folder, **options):
    post.save(folder / "fit.npz")
    return rx.load(folder / "fit.npz", **options)


def assert_same(first, second):
    assert str(first) == str(second)
    assert first.model.family == second.model.family
    pd.testing.assert_frame_equal(first.predict(kind="observation"), second.predict(kind="observation"))
    np.testing.assert_array_equal(
        first.model.log_posterior(first.draws), second.model.log_posterior(first.draws)
    )


def test_a_new_process_predicts_the_same_from_a_saved_and_a_pickled_fit(post, data, tmp_path):
    post.save(tmp_path / "fit")
    (tmp_path / "fit.pickle").write_bytes(pickle.dumps((post, data.iloc[3:6])))
    script = """
import pickle, robust_ext as rx
post, new = pickle.loads(open("fit.pickle", "rb").read())
print([each.predict(new, "observation").to_numpy().tolist() for each in (post, rx.load("fit"))])
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert json.loads(run.stdout) == [post.predict(data.iloc[3:6], "observation").to_numpy().tolist()] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"family": rx.Custom(lambda u: -3 * np.log1p(u))},
        {"family": rx.ExponentialPower(priors.Uniform(0, 1)), "scale": 3.3},
        {"prior": priors.MultivariateNormal([0, 1], [[400, 0], [0, 4]]), "offset": "Water_Temp"},
        {"prior": {"Air_Flow": priors.Normal(1, 1).truncated(low=0)}, "scale": priors.HalfStudentT(3, 5)},
        {"formula": "stack_loss + Acid_Conc ~ Air_Flow", "scale": priors.LKJ(2, priors.HalfNormal(9))},
        {"formula": "stack_loss + Acid_Conc ~ 0", "scale": priors.InverseWishart(4, np.eye(2))},
        {"formula": "stack_loss + Acid_Conc ~ 1", "scale": [[90, 9], [9, 30]]},
    ],
    ids=range(7),
)
def test_every_kind_of_model_survives(data, options, tmp_path):
    model = EllipticalModel.from_formula(data=data, **{"formula": "stack_loss ~ Air_Flow"} | options)
    post = model.fit(ess=400, seed=0)
    assert_same(post, reopened(post, tmp_path))
    assert_same(post, pickle.loads(pickle.dumps(post)))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(50, 20, -2, name="id"),
        pd.Index([f"é{i}" for i in range(15)]),
        pd.Index([1, "a", (2, "b"), 2.5, datetime.date(2020, 1, 1)] * 3),
        pd.date_range("2020-03-25", periods=15),
        pd.date_range("2020-03-25", periods=15, tz="Europe/Zurich"),
        pd.date_range("2020-03-25", periods=15, tz="+05:30"),
        pd.period_range("2020Q1", periods=15, freq="Q"),
        pd.timedelta_range("1h", periods=15),
        pd.interval_range(0, 15),
        pd.CategoricalIndex(list("abc") * 5),
        pd.MultiIndex.from_product([["a", "b", "c"], pd.date_range("2020", periods=5)], names=["g", None]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_row_labels_survive(index, tmp_path):
    data = rx.datasets.darwin().astype(float).set_axis(index)
    data.iloc[4] = np.nan
    loaded = reopened(EllipticalModel.from_formula("difference ~ 1", data).fit(ess=400, seed=0), tmp_path)
    assert (list(loaded.model.dropped), loaded.model.index.names) == ([index[4]], index.names)
    assert list(loaded.model.index) == list(index.delete(4))


def test_a_users_function_must_be_supplied_again(data, tmp_path):
    context = {"hinge": lambda x, at: np.maximum(x - at, 0), "knot": 60}
    post = EllipticalModel.from_formula("stack_loss ~ hinge(Air_Flow, knot)", data, context=context).fit(
        seed=0
    )
    with pytest.raises(ValueError, match=r"calls hinge.*context="):
        reopened(post, tmp_path)
    loaded = reopened(post, tmp_path, context={"hinge": context["hinge"]})
    pd.testing.assert_frame_equal(loaded.predict(data), post.predict(data))


def edited(post, folder, edit=lambda text: text, **arrays):
    path = folder / "fit.npz"
    post.save(path)
    with np.load(path) as saved:
        contents = dict(saved)
    contents["header"] = np.frombuffer(edit(contents["header"].tobytes().decode()).encode(), np.uint8)
    np.savez(path, **contents | arrays)
    return path


def test_a_newer_file_asks_for_an_upgrade(post, tmp_path):
    with pytest.raises(ValueError, match=r"newer robust-ext.*version 2.*upgrade"):
        rx.load(edited(post, tmp_path, lambda text: text.replace('"version": 1', '"version": 2')))


@pytest.mark.parametrize(
    "code", ["open('made', 'w')", "np.save('made', Acid_Conc)", "Acid_Conc.tofile('made')"]
)
def test_formula_code_outside_the_allow_list_is_never_run(post, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="allowed"):
        rx.load(edited(post, tmp_path, lambda text: text.replace("center(Acid_Conc)", code)))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.npz"]


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(
    "arrays",
    [
        {"table": np.array([Tripwire()])},
        {"table": np.ones((21, 3))},
        {"weights": np.ones(5)},
        {"sample.draws": np.ones((4, 10, 2))},
        {"sample.modes": np.ones((0, 11))},
        {"survey.roots": np.ones((1, 2, 2))},
        {"header": np.ones(3)},
    ],
    ids=range(7),
)
def test_arrays_that_do_not_belong_are_refused(post, tmp_path, arrays):
    with pytest.raises(ValueError, match=r"fit\.npz"):
        rx.load(edited(post, tmp_path, **arrays))


def test_a_cut_or_flipped_file_is_refused_unless_it_still_holds_the_same_fit(tmp_path):
    post = EllipticalModel(rx.datasets.darwin()).fit(seed=0, ess=100)
    path = tmp_path / "fit.npz"
    post.save(path)
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    for content in (b"", b"y,x\n1,2\n", pickle.dumps(post), whole[:100], whole[:-30]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a fit"):
            rx.load(path)
    refused = 0
    for place in [*rng.integers(len(whole), size=150), *range(len(whole) - 150, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = rx.load(path)
        except ValueError:
            refused += 1
        else:
            assert str(loaded) == str(post)
            np.testing.assert_array_equal(loaded.draws, post.draws)
    assert refused > 100


def test_an_array_that_has_gone_missing_is_noticed(post, tmp_path):
    path = edited(post, tmp_path)
    with np.load(path) as saved:
        contents = {name: array for name, array in saved.items() if name != "weights"}
    np.savez(path, **contents)
    with pytest.raises(ValueError, match="damaged"):
        rx.load(path)


@pytest.mark.filterwarnings("ignore::robust_ext.ConvergenceWarning")
def test_a_version_1_file_still_opens(data):
    path = FIXTURES / "version-1.npz"
    post = rx.load(path)
    with np.load(path) as saved:
        table, draws = saved["table"], saved["sample.draws"]
    np.testing.assert_array_equal(post.draws, draws)
    assert (post.names[-3:], list(post.model.dropped), post.seed) == (
        ["C(shift, Sum)[S.late]", "scale", "df"],
        [5],
        0,
    )
    assert post.model.prior_lines()["C(shift, Sum)[S.day] and C(shift, Sum)[S.late]"] == "Normal(0, 1)"
    expected = table[:3, :-1] @ draws[..., :-2].mean(axis=(0, 1))
    np.testing.assert_allclose(post.predict(data.iloc[:3], "observation")["mean"], expected)
    assert list(rx.InfluenceAnalyzer(post).case_deletion().estimates.index) == list(data.index.drop(5))
