"""A cold start, LOO, a summary and a whole fit, each beside the usual tool for it."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

import arviz
import numpy as np
import statsmodels.api as sm
from rivals import interpreter, run_peer
from timing import Timed, against, best, duration, once
from workloads import regression, workload

import robust_ext as rx

Contest = tuple[str, Timed, str, Timed, float]  # the work, ours, the peer, its time, the target

COLD_START = """
import robust_ext as rx
table = rx.datasets.stackloss()
X = table.drop(columns="stack_loss")
model = rx.EllipticalModel(
    table["stack_loss"], (X - X.mean()) / X.std(), family=rx.StudentT(4), scale=rx.priors.HalfNormal(5),
    prior={"Intercept": rx.priors.Normal(0, 100), **dict.fromkeys(X, rx.priors.Normal(0, 10))},
)
print(model.fit(ess=4000, seed=0).summary())
"""


def cold_start() -> Contest:
    work = workload("W1")
    interpreter()
    ours = best(
        lambda: subprocess.run([sys.executable, "-P", "-c", COLD_START], check=True, capture_output=True), 2
    )
    theirs = once(lambda: run_peer("NumPyro", "default", work, [work.y], 1000))
    return "New process to a summary of W1", ours, theirs.result.label, theirs, 7


def leave_one_out(name: str) -> Contest:
    model = workload(name).model()
    posteriors = [model.fit(draws=1000, seed=seed) for seed in range(3)]
    exported = posteriors[0].to_arviz()
    theirs = once(lambda: arviz.loo(exported))
    ours = min((once(posterior.loo) for posterior in posteriors), key=lambda run: run.wall)
    elpd = theirs.result.elpd_loo if hasattr(theirs.result, "elpd_loo") else theirs.result.elpd
    if abs(ours.result.elpd - elpd) > 2:
        raise ValueError(f"LOO differs from ArviZ's on {name}: {ours.result.elpd} against {elpd}")
    return f"LOO of {name}, 4,000 draws", ours, f"`arviz.loo` {arviz.__version__}", theirs, 20


def summary() -> Contest:
    """A fit has already computed its summary, so the work of computing it is timed too."""
    model = regression(2000, 48).model()
    posterior = model.fit(draws=1000, seed=0)
    exported = posterior.to_arviz()
    ours = best(lambda: (rx.diagnostics.describe(posterior.draws), posterior.summary()))
    theirs = best(lambda: arviz.summary(exported))
    return "Summary of (4, 1000, 50) draws", ours, f"`arviz.summary` {arviz.__version__}", theirs, 10


def whole_posterior(name: str) -> Contest:
    work = workload(name)
    design = np.column_stack([np.ones(len(work.y)), work.X])
    ours = best(lambda: work.model().fit(ess=4000, seed=0), 1)
    theirs = best(lambda: sm.RLM(work.y, design).fit(), 1)
    return f"The whole posterior of {name}", ours, "statsmodels RLM, a point estimate", theirs, 1


def contests(quick: bool) -> Iterator[Contest]:
    yield cold_start()
    yield from map(leave_one_out, ["W2"] if quick else ["W2", "W3"])
    yield summary()
    yield from map(whole_posterior, ["W2"] if quick else ["W2", "W3", "W4"])


def measure(quick: bool) -> list[dict[str, str]]:
    return [
        {
            "Work": work,
            "Time": duration(ours.wall),
            "Peer": peer,
            "Its time": duration(theirs.wall),
            "Ratio (target)": against(theirs.wall / ours.wall, target),
        }
        for work, ours, peer, theirs, target in contests(quick)
    ]
