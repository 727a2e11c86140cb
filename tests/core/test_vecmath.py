import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robust_ext._core import vecmath

every_kernel = pytest.mark.parametrize("kernels", vecmath.supported())

SCRIPT = """
import json, numpy as np, robust_ext as rx
from robust_ext._core import vecmath
r = np.random.default_rng(0).standard_t(1, 700)
families = [
    rx.Normal(), rx.StudentT(3), rx.Laplace(), rx.ExponentialPower(0.3), rx.Logistic(), rx.Slash(2),
    rx.RamsayNovick(0.2, 1.4), rx.ExtendedPower(4, 0.2), rx.LogPareto(), rx.ContaminatedNormal(0.1, 9),
    rx.Custom(lambda u: -np.log1p(u)),
]
values = [[f.logpdf(r), f.weight(r), f.logsf(r), f.members([()]).sum_log_density(r)] for f in families]
print(json.dumps([vecmath.active(), np.concatenate(sum(values, [])).tolist()]))
"""


def run_with(kernels):
    environment = os.environ | {"ROBUST_EXT_KERNELS": kernels}
    return subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)


def reference(x):
    with np.errstate(all="ignore"):
        return [function(x.astype(np.longdouble)).astype(float) for function in (np.log, np.exp, np.expm1)]


@every_kernel
def test_within_two_units_in_the_last_place(kernels):
    rng = np.random.default_rng(0)
    tiny = 10 ** rng.uniform(-323, 0, 20_000)
    spread = [rng.uniform(-760, 720, 20_000), rng.uniform(-2, 2, 40_000), 10 ** rng.uniform(0, 308, 20_000)]
    x = np.concatenate([tiny, -tiny, 1 + tiny, *spread])
    for found, exact in zip(vecmath.elementary(x, kernels), reference(x), strict=True):
        finite = np.isfinite(exact)
        assert_array_equal(found[~finite], exact[~finite])
        assert (np.abs(found[finite] - exact[finite]) <= 2 * np.spacing(np.abs(exact[finite]))).all()


@every_kernel
def test_special_values_at_every_length(kernels):
    values = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1.797e308, 709.78, 709.79, -745.1, -745.2]
    for n in range(40):
        x = np.resize(values, n)
        assert_allclose(vecmath.elementary(x, kernels), reference(x), rtol=5e-16)


def test_every_instruction_set_gives_the_same_families():
    results = [json.loads(run_with(kernels).stdout) for kernels in vecmath.supported()]
    assert [name for name, _ in results] == vecmath.supported()
    for _, values in results:
        assert_allclose(values, results[0][1], rtol=1e-11)


def test_unknown_kernels_are_refused():
    assert "ROBUST_EXT_KERNELS is 'fastest'" in run_with("fastest").stderr
