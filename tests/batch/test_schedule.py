import functools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import runtime


@pytest.fixture
def processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_work_is_sent_in_chunks():
    class Counting(ThreadPoolExecutor):
        calls = 0

        def submit(self, *arguments, **options):
            self.calls += 1
            return super().submit(*arguments, **options)

    Y = np.random.default_rng(0).standard_normal((10, 1500))
    with Counting(1) as executor:
        batch = rx.fit_responses(Y, family=rx.Normal(), scale=1, ess=100, executor=executor)
    assert executor.calls < 300
    pd.testing.assert_frame_equal(
        batch.summary(), rx.fit_responses(Y, family=rx.Normal(), scale=1, ess=100).summary()
    )


def test_processes_give_the_same_and_a_model_that_cannot_travel_fails_alone(models, processes):
    items = models * 12
    expected = rx.fit_many(items, ess=100)
    items[40] = lambda: models[4]
    with pytest.warns(rx.BatchWarning):
        batch = rx.fit_many(items, ess=100, executor=processes)
    assert list(batch.errors) == [40]
    pd.testing.assert_frame_equal(
        batch.summary(), expected.summary().query("fit != 40").reset_index(drop=True)
    )
    np.testing.assert_array_equal(batch[100].draws, expected[100].draws)


def test_a_broken_pool_keeps_what_was_done_and_a_resume_does_the_rest(models, processes, tmp_path):
    items = [*models[:6], functools.partial(os._exit, 1), *models[7:]]
    with pytest.warns(rx.BatchWarning, match="BrokenProcessPool"):
        broken = rx.fit_many(items, ess=100, executor=processes, checkpoint=tmp_path)
    assert set(broken.errors) == set(range(6, 12))
    resumed = rx.fit_many(models, ess=100, checkpoint=tmp_path)
    pd.testing.assert_frame_equal(resumed.summary(), rx.fit_many(models, ess=100).summary())


def test_dask_survives_a_worker_that_dies(models, tmp_path):
    items, marker = models * 10, tmp_path / "died"
    expected = rx.fit_many(items, ess=100)

    def die_once(model=items[70]):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        return model

    items[70] = die_once
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        batch = rx.fit_many(items, ess=100, executor=client)
        frame = pd.DataFrame({"g": np.arange(60) % 3, "y": np.random.default_rng(0).standard_normal(60)})
        grouped = rx.fit_groups("y ~ 1", frame, "g", ess=100, executor=client.get_executor())
    assert marker.exists()
    pd.testing.assert_frame_equal(batch.summary(), expected.summary(), check_exact=True)
    pd.testing.assert_frame_equal(grouped.summary(), rx.fit_groups("y ~ 1", frame, "g", ess=100).summary())


@pytest.mark.parametrize(("container", "shown"), [(list, "%|"), (iter, "done in")])
def test_a_terminal_sees_one_bar_for_the_whole_batch(models, monkeypatch, capsys, container, shown):
    monkeypatch.setattr(runtime, "BAR_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    rx.fit_many(container(models), ess=100, keep_draws=False)
    lines = [line for line in capsys.readouterr().err.split("\r") if line.strip()]
    assert lines
    assert all(line.startswith("Fitting") and shown in line for line in lines)
