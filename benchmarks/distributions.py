"""The families' distribution functions beside SciPy's, on the same points."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import stats
from timing import against, best, duration

import robust_ext as rx

TARGETS = {"logpdf": 10, "cdf": 2, "ppf": 2, "rvs": 1}


def row(work: str, ours: float, theirs: float, target: float) -> dict[str, str]:
    return {
        "Work": work,
        "robust-ext": duration(ours),
        "SciPy": duration(theirs),
        "Ratio": against(theirs / ours, target),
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
            ours, theirs = (best(partial(getattr(side, name), points)) for side in (family, peer))
            np.testing.assert_allclose(ours.result, theirs.result, rtol=1e-7, atol=1e-9)
            rows.append(row(f"`{family}.{name}`, {size:,} points", ours.cpu, theirs.cpu, TARGETS[name]))
        ours = best(partial(family.rvs, size=size, rng=rng))
        theirs = best(partial(peer.rvs, size=size, random_state=rng))
        rows.append(row(f"`{family}.rvs`, {size:,} points", ours.cpu, theirs.cpu, TARGETS["rvs"]))

    calls = range(100 if quick else 2000)
    family, peer = pairs[0]
    ours = best(lambda: [family.logpdf(0.7) for _ in calls])
    theirs = best(lambda: [peer.logpdf(0.7) for _ in calls])
    return [*rows, row(f"`{family}.logpdf`, one number", ours.cpu / len(calls), theirs.cpu / len(calls), 30)]


if __name__ == "__main__":
    for cells in measure(quick=False):
        print(*cells.values(), sep=" | ")
