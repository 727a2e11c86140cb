"""The families' distribution functions beside SciPy's, on the same points."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from timing import against, best, duration

import robust_ext as rx

Call = Callable[[], object]

TARGETS = {"logpdf": 10, "cdf": 2, "ppf": 2, "rvs": 1}


def row(work: str, ours: Call, theirs: Call, target: float, repeats: int = 1) -> dict[str, str]:
    def seconds(call: Call) -> float:
        def run() -> None:  # keeps no results, whose fresh pages would cost more than our work
            for _ in range(repeats):
                call()

        return best(run).cpu / repeats

    own, peer = seconds(ours), seconds(theirs)
    return {
        "Work": work,
        "robust-ext": duration(own),
        "SciPy": duration(peer),
        "Ratio": against(peer / own, target),
    }


def measure(quick: bool) -> list[dict[str, str]]:
    size = 20_000 if quick else 1_000_000
    rng = np.random.default_rng(0)
    power = 2 / 1.5
    pairs = [
        (rx.StudentT(4.5), stats.t(4.5)),
        (rx.ExponentialPower(0.5), stats.gennorm(power, scale=1 / stats.gennorm(power).std())),
    ]
    rows = []
    for family, peer in pairs:
        x, q = family.rvs(size=size, rng=rng), rng.random(size)
        for name, points in (("logpdf", x), ("cdf", x), ("ppf", q)):
            ours, theirs = (partial(getattr(side, name), points) for side in (family, peer))
            np.testing.assert_allclose(ours(), theirs(), rtol=1e-7, atol=1e-9)
            rows.append(row(f"`{family}.{name}`, {size:,} points", ours, theirs, TARGETS[name]))
        draws = partial(family.rvs, size=size, rng=rng), partial(peer.rvs, size=size, random_state=rng)
        rows.append(row(f"`{family}.rvs`, {size:,} points", *draws, TARGETS["rvs"]))
    scalars = [partial(side.logpdf, 0.7) for side in pairs[0]]
    return [*rows, row(f"`{pairs[0][0]}.logpdf`, one number", *scalars, 30, repeats=1000)]


if __name__ == "__main__":
    for cells in measure(quick=False):
        print(*cells.values(), sep=" | ")
