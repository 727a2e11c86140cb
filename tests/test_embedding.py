"""What a program that holds this library inside it may rely on."""

import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import robust_ext as rx


def regression(n, p, family=None, outliers=0.05):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = X.sum(axis=1) + rng.standard_normal(n) + 10 * (rng.random(n) < outliers)
    return rx.EllipticalModel(y, X, family or rx.StudentT())


def use_everything():
    model = regression(60, 2)
    posterior = model.fit(ess=300, seed=0, threads=2)
    local = rx.InfluenceAnalyzer(posterior).local_influence()
    batch = rx.fit_many([model] * 3, ess=200, threads=2)
    report = rx.analyze(model, seed=0)
    return [posterior.draws, local.value, posterior.loo().pointwise, batch[2].draws, report.posterior.draws]


def test_a_fit_on_arrays_loads_nothing_heavy_and_prints_nothing():
    script = """
import sys
import numpy as np
import robust_ext as rx

model = rx.EllipticalModel([1, 2, 3, 5, 4, 7, 30], np.arange(7))
model.fit(seed=0)["x1"].mean()
model.log_posterior([0, 1, 1, 4], gradient=True)
rx.fit_many([model, model])[1].draws
rx.fit_responses(np.eye(7) + np.arange(7)[:, None], family=rx.Normal()).errors
heavy = {"pandas", "formulaic", "matplotlib", "scipy.stats", "tqdm", "arviz", "sklearn", "dask", "jinja2"}
sys.exit(sorted(heavy & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def process_state():
    return {
        "random": random.getstate(),
        "numpy random": str(np.random.get_state()),  # noqa: NPY002
        "numpy errors": np.geterr(),
        "print options": np.get_printoptions(),
        "warning filters": list(warnings.filters),
        "BLAS threads": [library["num_threads"] for library in threadpool_info()],
        "threads": set(threading.enumerate()),
        "Ctrl-C": signal.getsignal(signal.SIGINT),
        "environment": dict(os.environ),
    }


def test_the_process_is_left_as_it_was(capfd):
    use_everything()  # what other libraries do as they are imported is not ours to undo
    with threadpool_limits(2):
        before = process_state()
        use_everything()
        regression(30, 1).fit()
        assert process_state() == before
    assert capfd.readouterr() == ("", "")


def test_many_threads_at_once_get_what_one_gets():
    expected = use_everything()
    shared = regression(200, 3, rx.Slash(rx.priors.Gamma(2, 0.5)))
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = process_state()["BLAS threads"]
        results = [pool.submit(use_everything) for _ in range(3)]
        fits = list(pool.map(lambda _: shared.fit(ess=300, seed=1).draws, range(8)))
        for result in results:
            np.testing.assert_equal([*map(np.asarray, result.result())], [*map(np.asarray, expected)])
        assert process_state()["BLAS threads"] == before
    np.testing.assert_array_equal(fits, [shared.fit(ess=300, seed=1).draws] * 8)


def test_a_fit_unpickled_at_odd_addresses_works_the_same():
    """As Dask delivers it. The sanitisers would catch a misaligned read."""
    posterior, buffers = regression(60, 2).with_weights(np.arange(60) % 3).fit(ess=300, seed=0), []
    data = pickle.dumps(posterior, 5, buffer_callback=buffers.append)
    moved = pickle.loads(data, buffers=[memoryview(bytearray(1) + each.raw())[1:] for each in buffers])
    assert not moved.model.problem.table.flags.aligned
    np.testing.assert_array_equal(moved.model.fit(ess=300, seed=0).draws, posterior.draws)
    np.testing.assert_allclose(moved.loo().pointwise, posterior.loo().pointwise)
    np.testing.assert_allclose(moved.distances(), posterior.distances())


def test_blas_is_held_and_restored_by_whichever_thread_comes_first_or_leaves_last():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    limit = rx.runtime.single_threaded_blas()
    regression(30, 1).fit()
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before = counts()
        other.submit(limit.__enter__).result()
        assert counts() == {1}
        with limit:
            other.submit(limit.__exit__).result()
            assert counts() == {1}
        assert counts() == before
        with limit:
            other.submit(limit.__enter__).result()
        other.submit(limit.__exit__).result()
        assert counts() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_fork_fit_even_while_another_thread_holds_blas():
    model = regression(3000, 5)
    expected = model.fit(seed=0, threads=2).draws
    limit, threads = rx.runtime.single_threaded_blas(), process_state()["BLAS threads"]

    def child():
        rx.fit_many([model] * 2, ess=200, threads=2)
        same = np.array_equal(model.fit(seed=0, threads=2).draws, expected)
        sys.exit(not (same and process_state()["BLAS threads"] == threads))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.__enter__).result()
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        pool.submit(limit.__exit__).result()
    process.join(120)
    process.kill()
    assert process.exitcode == 0


def long_influence():
    analyzer = rx.InfluenceAnalyzer(regression(20_000, 30, rx.StudentT(4)).fit(ess=200, seed=0))
    return lambda: analyzer.sensitivity_curve(np.linspace(-1e4, 1e4, 5000))


def long_fit(**options):
    model = regression(100_000, 10)
    return lambda: model.fit(ess=1e6, threads=2, **options)


def long_call(function, build):
    argument = build()
    return lambda: function(argument)


LONG_CALLS = {
    "independence": lambda: long_fit(method="independence"),
    "hmc": lambda: long_fit(method="hmc"),
    "random-walk": lambda: long_fit(method="random-walk"),
    "wide fit": lambda: long_call(rx.EllipticalModel.fit, lambda: regression(3000, 800)),
    "influence": long_influence,
    "analyze": lambda: long_call(rx.analyze, lambda: regression(400_000, 20)),
    "many small fits": lambda: long_call(rx.fit_many, lambda: [regression(30, 1)] * 100_000),
    "a few large fits": lambda: long_call(
        lambda models: rx.fit_many(models, ess=1e6, threads=2), lambda: [regression(100_000, 10)] * 3
    ),
    "influence in a batch": lambda: long_call(
        lambda models: rx.fit_many(models, ess=100, influence=True, verdict=True),
        lambda: [regression(30_000, 10, rx.Normal())] * 1000,
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call_and_leaves_no_thread(name):
    """The delay is counted in the process's own CPU time, so that a busy machine cannot fail it."""
    call, threads, pressed = LONG_CALLS[name](), set(threading.enumerate()), []

    def press():
        pressed.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, press)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert time.process_time() - pressed[0] < 1
    assert set(threading.enumerate()) <= threads
