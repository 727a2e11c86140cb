"""Compiles a separate package against robust_ext/c_api.pxd, wherever the library is installed."""

import gc
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import robust_ext as rx

R = np.array([0.0, -0.5, 2.0, 30.0])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    shutil.copytree(Path(__file__).with_name("client"), folder, dirs_exist_ok=True)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    built = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    (library,) = (path for path in folder.glob("client.*") if path.suffix in (".so", ".pyd"))
    specification = importlib.util.spec_from_file_location("client", library)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("family", "shapes"),
    [(rx.StudentT(4), []), (rx.StudentT(), [4]), (rx.Custom(lambda u: -2.5 * np.log1p(u / 2)), [])],
    ids=repr,
)
def test_another_package_evaluates_families(client, family, shapes):
    total, terms, weights = client.evaluate(family, 1, shapes, list(R), 2)
    assert total == pytest.approx(stats.t.logpdf(R, 4, scale=2).sum(), rel=1e-12)
    assert_allclose(terms, stats.t.logpdf(R / 2, 4), rtol=1e-12)
    assert_allclose(weights[1:], 5 / (4 + R[1:] ** 2 / 4), rtol=1e-9)


def test_dimensions_and_shapes_out_of_range(client):
    total, *_ = client.evaluate(rx.Normal(), 3, [], list(R), 2)
    assert total == pytest.approx(
        stats.multivariate_normal(cov=4 * np.eye(3)).logpdf(np.outer(R, [1, 0, 0])).sum()
    )
    with pytest.raises(ValueError, match="out of range"):
        client.evaluate(rx.StudentT(), 1, [-1], list(R), 1)


def test_a_capsule_holds_its_generator_for_as_long_as_it_lives():
    family = rx.StudentT(7.25)
    generator = family.generator()
    before = sys.getrefcount(generator)
    capsule = family.capsule()
    assert sys.getrefcount(generator) == before + 1
    del capsule
    gc.collect()
    assert sys.getrefcount(generator) == before
