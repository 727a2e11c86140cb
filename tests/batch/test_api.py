import gc
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import sampling
from robust_ext.batch import schedule


def test_normal_fits_match_least_squares(design):
    x, Y = design
    table = rx.fit_many([rx.EllipticalModel(y, x, rx.Normal()) for y in Y.T]).summary()
    slopes = table[table.parameter == "x1"]
    assert slopes.fit.tolist() == list(range(12))
    assert (np.abs(slopes["mean"] - np.polyfit(x, Y, 1)[0]) < 5 * slopes.mcse_mean).all()
    assert (table[["ess_bulk", "ess_tail"]] >= 2000).all(axis=None)
    assert table.converged.all()


def test_a_fit_is_the_one_that_its_seed_gives_alone(models):
    batch = rx.fit_many(models, seed=3, ess=300)
    assert len(batch) == 12
    assert batch[-1].model is models[11]
    np.testing.assert_array_equal(batch[5].draws, models[5].fit(ess=300, seed=batch[5].seed).draws)
    own = batch.summary().query("fit == 5").set_index("parameter")
    np.testing.assert_array_equal(own[batch[5].summary().columns], batch[5].summary())


def test_draws_depend_on_the_seed_and_the_position_only(models):
    first = rx.fit_many(models, seed=1, threads=1, ess=200)
    pd.testing.assert_frame_equal(first.summary(), rx.fit_many(models, seed=1, threads=5, ess=200).summary())
    repeated = rx.fit_many([models[2]] * 3, seed=1, ess=200)
    np.testing.assert_array_equal(repeated[2].draws, first[2].draws)
    assert repeated[1].draws[0, 0, 0] != repeated[2].draws[0, 0, 0]
    assert rx.fit_many(models[:1], seed=2, ess=200)[0].draws[0, 0, 0] != first[0].draws[0, 0, 0]


def test_draws_that_were_not_kept_come_back_the_same(models, monkeypatch):
    kept = rx.fit_many(models, ess=200)
    monkeypatch.setattr(schedule, "MOST_KEPT_BYTES", 50_000)
    for batch in [rx.fit_many(models, ess=200, keep_draws=False), rx.fit_many(models, ess=200)]:
        assert len(pickle.dumps(batch)) < len(pickle.dumps(kept)) / 2
        for posterior, expected in zip(pickle.loads(pickle.dumps(batch)), kept, strict=True):
            np.testing.assert_array_equal(posterior.draws, expected.draws)


def test_summaries_alone_let_the_models_of_a_generator_go(design):
    x, Y = design
    alive, most = weakref.WeakSet(), []

    def generate():
        for _ in range(40):
            model = rx.EllipticalModel(Y[:, 0], x, rx.Normal())
            alive.add(model)
            most.append(len(alive))
            yield model

    batch = rx.fit_many(generate(), keep_draws=False, threads=1, ess=200)
    gc.collect()
    assert len(batch) == 40
    assert len(alive) == 0
    assert most[-1] < 40
    with pytest.raises(ValueError, match="kept neither"):
        batch[0]


def test_a_failure_is_recorded_and_loses_no_other_fit(models):
    items = [models[0], lambda: rx.EllipticalModel([1, np.nan, 3]), "model", lambda: 1 / 0, lambda: models[4]]
    with pytest.warns(rx.BatchWarning, match="5 fits: 3 failed"):
        batch = rx.fit_many(items, ess=200)
    assert list(batch.errors) == [1, 2, 3]
    assert "NaN in row 1" in batch.errors[1]
    assert batch.errors[3].startswith("ZeroDivisionError")
    assert [posterior is None for posterior in batch] == [False, True, True, True, False]
    expected = rx.fit_many(models[:5], ess=200).summary().query("fit in (0, 4)")
    pd.testing.assert_frame_equal(batch.summary(), expected.reset_index(drop=True))
    with pytest.raises(ValueError, match=r"fit 1 failed.*NaN"):
        batch[1]


def test_fits_that_fall_short_are_marked(models, monkeypatch):
    def sample(problem, real=sampling.sample, **options):
        return replace(real(problem, **options), trouble="stuck" * (problem is models[1].problem))

    monkeypatch.setattr(sampling, "sample", sample)
    with pytest.warns(rx.BatchWarning, match="1 did not converge"):
        batch = rx.fit_many(models[:3], ess=200)
    assert batch.unconverged == {1: "stuck"}
    assert batch.summary().groupby("fit").converged.mean().tolist() == [1, 0, 1]


def test_a_dict_gives_the_labels(models):
    batch = rx.fit_many(
        {"a": models[0], "b": rx.EllipticalModel([1, 2, 4, 8, 9], family=rx.Normal())}, ess=200
    )
    assert batch.summary()[["fit", "parameter"]].to_numpy().tolist()[-2:] == [
        ["b", "Intercept"],
        ["b", "scale"],
    ]
    assert batch["a"].model is batch[0].model is models[0]
    with pytest.raises(KeyError, match="'c'"):
        batch["c"]
    assert rx.fit_many(pd.Series(models[:2], ["p", "q"]), ess=200)["q"].model is models[1]
    by_number = rx.fit_many({1: models[0], 0: models[1]}, ess=200)
    assert by_number[1].model is by_number.at(0).model is models[0]


def test_a_mean_that_does_not_exist_is_left_out():
    table = rx.fit_many([rx.EllipticalModel([1.0, 2.0], family=rx.Normal())], ess=200).summary()
    assert table["mean"].isna().all()
    assert table["median"].notna().all()


def test_influence_and_the_verdict_are_those_of_each_fit():
    data = rx.datasets.newcomb()
    clean = np.random.default_rng(0).standard_normal(60)
    models = [rx.EllipticalModel(y, family=rx.Normal()) for y in (data.iloc[:, 0], clean)]
    batch = rx.fit_many(models, influence=True, verdict=True)
    table = batch.summary().query("parameter == 'Intercept'")
    assert table.robust_needed.tolist() == [True, False]
    assert table.outlier_rows.tolist() == ["6, 10", ""]
    assert table.most_influential_row.iloc[0] == "6"
    alone = rx.InfluenceAnalyzer(batch[0]).local_influence().value["Intercept"]
    assert np.log(table.influence.iloc[0] / alone) == pytest.approx(0, abs=0.3)


def test_an_empty_batch():
    batch = rx.fit_many([])
    assert len(batch) == 0
    assert batch.summary().empty
    with pytest.raises(IndexError):
        batch[0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ess": -1}, ValueError, "ess"),
        ({"method": "nuts"}, ValueError, "method"),
        ({"threads": 0}, ValueError, "threads"),
        ({"seed": "a"}, TypeError, "seed"),
        ({"executor": 4}, TypeError, "executor"),
        ({"checkpoint": True}, TypeError, "checkpoint"),
        ({"verdicts": True}, TypeError, "did you mean 'verdict'"),
    ],
)
def test_bad_options_are_refused_before_any_fit(models, options, error, message):
    with pytest.raises(error, match=message):
        rx.fit_many(models, **options)


def test_what_is_not_a_collection_of_models_is_refused(models):
    for wrong in [models[0], set(models), "y ~ x", pd.DataFrame({"y": [1, 2]})]:
        with pytest.raises(TypeError, match="models must be"):
            rx.fit_many(wrong)
    with pytest.raises(ValueError, match="the limit is"):
        rx.fit_many(range(10**10))
