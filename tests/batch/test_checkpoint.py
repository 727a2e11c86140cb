import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext import sampling

KILLED = """
import sys, time
import numpy as np
import robust_ext as rx

def make(position):
    if position == 25:
        time.sleep(600)
    return rx.EllipticalModel(np.random.default_rng(position).standard_normal(20))

rx.fit_many([lambda i=i: make(i) for i in range(40)], ess=200, threads=2, checkpoint=sys.argv[1])
"""


@pytest.fixture
def fits(monkeypatch):
    """The seeds of the fits that were really run."""
    seeds, sample = [], sampling.sample

    def counted(problem, **options):
        seeds.append(options["seed"])
        return sample(problem, **options)

    monkeypatch.setattr(sampling, "sample", counted)
    return seeds


def chunks(folder):
    return sorted(folder.glob("0*.json"))


def test_a_killed_batch_resumes_to_the_same_result(tmp_path, fits):
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path]) as process:
        try:
            while process.poll() is None and not any(int(path.stem) > 25 for path in chunks(tmp_path)):
                time.sleep(0.02)
        finally:
            process.kill()
    models = [rx.EllipticalModel(np.random.default_rng(i).standard_normal(20)) for i in range(40)]
    resumed = rx.fit_many(iter(models), ess=200, threads=3, keep_draws=False, checkpoint=tmp_path).summary()
    assert 0 < len(fits) < 35
    pd.testing.assert_frame_equal(resumed, rx.fit_many(models, ess=200).summary(), check_exact=True)


def test_a_finished_batch_is_read_back_whole(design, tmp_path, fits):
    x, Y = design
    Y[3, 2], Y[5, 4] = np.nan, 100
    batches = []
    for _ in range(2):
        fits.clear()
        with pytest.warns(rx.BatchWarning):
            batches.append(
                rx.fit_responses(Y, x, seed=None, ess=200, verdict=True, checkpoint=tmp_path / "new")
            )
    assert not fits
    pd.testing.assert_frame_equal(batches[0].summary(), batches[1].summary(), check_exact=True)
    assert batches[0].errors == batches[1].errors != {}
    np.testing.assert_array_equal(batches[0][7].draws, batches[1][7].draws)


def test_only_damaged_lost_and_added_fits_are_run(models, tmp_path, fits):
    rx.fit_many(models[:8], ess=200, threads=4, checkpoint=tmp_path)
    cut_short, altered, lost = chunks(tmp_path)[:3]
    cut_short.write_bytes(cut_short.read_bytes()[:100])
    altered.write_text(altered.read_text().replace('"rows": [30]', '"rows": [31]'))
    lost.unlink()
    fits.clear()
    resumed = rx.fit_many(models, ess=200, checkpoint=tmp_path)
    assert len(fits) == 3 + 4
    pd.testing.assert_frame_equal(resumed.summary(), rx.fit_many(models, ess=200).summary())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda Y: {"seed": 1}, "another seed"),
        (lambda Y: {"ess": 300}, "another ess"),
        (lambda Y: {"verdict": True}, "another verdict"),
        (lambda Y: {"family": rx.StudentT(5)}, "other data or models"),
        (lambda Y: {"prior": rx.priors.Normal(0, 100)}, "other data or models"),
        (lambda Y: {"weights": 2}, "other data or models"),
        (lambda Y: {"Y": Y + 1e-9 * (np.arange(12) == 11)}, "other data or models"),
        (lambda Y: {"Y": Y[:, :6]}, "more fits|other data"),
    ],
)
def test_a_checkpoint_of_other_inputs_is_refused_and_left_alone(design, tmp_path, change, message):
    x, Y = design
    options = {"Y": Y, "X": x, "family": rx.StudentT(4), "ess": 200, "checkpoint": tmp_path}
    rx.fit_responses(**options)
    chunks(tmp_path)[0].unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=message):
        rx.fit_responses(**options | change(Y))
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_file_is_not_a_checkpoint(models, tmp_path):
    (tmp_path / "data.csv").write_text("y")
    with pytest.raises(ValueError, match="is a file"):
        rx.fit_many(models, checkpoint=tmp_path / "data.csv")
