import numpy as np
import pytest

import robust_ext as rx


@pytest.fixture
def design():
    """x, and a column of Y for each of 12 responses; response j has slope j."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(30)
    return x, x[:, None] * np.arange(12) + rng.standard_normal((30, 12))


@pytest.fixture
def models(design):
    x, Y = design
    return [rx.EllipticalModel(y, x, rx.StudentT(4)) for y in Y.T]
