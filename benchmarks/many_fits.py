"""20,000 regressions of 30 rows and 2 coefficients: against NumPyro, on threads, and in memory."""

from __future__ import annotations

import numpy as np
from rivals import disagreement, run_peer, smallest_ess
from sampling import AGREEMENT
from timing import against, figure, in_new_process, megabytes, once, peak_bytes
from workloads import Workload

import robust_ext as rx

PEER_FITS = 100


def responses(count: int) -> tuple[Workload, np.ndarray]:
    """The model, and a row of responses for each fit."""
    x, rng = np.random.default_rng(0).standard_normal((30, 1)), np.random.default_rng(1)
    values = 1 + x.T + rng.standard_t(4, (count, 30))
    return Workload(x, values[0]), values


def fit(count: int, ess: float, threads: int) -> rx.Batch:
    work, values = responses(count)
    return rx.fit_responses(values.T, work.X, **work.options(), ess=ess, threads=threads)


def timed(count: int, ess: float, threads: int) -> tuple[float, float, int, float]:
    """In a new process: CPU and clock seconds, peak memory, and the median fit's smallest ESS."""
    fit(10, ess, threads)
    run = once(lambda: fit(count, ess, threads))
    peak, table = peak_bytes(), run.result.summary()
    reached = table[["ess_bulk", "ess_tail"]].min(axis=1).groupby(table["response"]).min().median()
    return run.cpu, run.wall, peak, reached


def measure(quick: bool) -> list[dict[str, str]]:
    count = 1000 if quick else 20_000
    work, values = responses(PEER_FITS // 5 if quick else PEER_FITS)
    peer = run_peer("NumPyro", "dense", work, list(values), 1000)
    peer_ess = np.median([smallest_ess(draws)[0] for draws in peer.draws])
    peer_rate = 1 / np.median(peer.cpu)
    # A fit stops at or past the ESS asked for, so less is asked for to reach the peer's.
    ess = peer_ess**2 / timed(200, peer_ess, 1)[3]
    gap = max(map(disagreement, (posterior.draws for posterior in fit(len(values), ess, 1)), peer.draws))

    cpu, one, peak, reached = in_new_process(timed, count, ess, 1)
    two = in_new_process(timed, count, ess, 2)[1]
    small_peak = in_new_process(timed, count // 10, ess, 1)[2]
    speed = against(count / cpu * reached / (peer_rate * peer_ess), 20)
    rows = [
        (f"{peer.label}, precompiled", f"{figure(peer_rate)} fits a CPU second, ESS {figure(peer_ess)}", ""),
        (
            f"`fit_responses`, {count:,} fits",
            f"{figure(count / cpu)} fits a CPU second, ESS {figure(reached)}",
            speed if gap < AGREEMENT else "**void: the answers differ**",
        ),
        (f"Largest gap between the two, over {len(values)} fits", f"{gap:.1f} MCSE", ""),
        ("One thread to two", f"{one:.1f} s to {two:.1f} s", against(one / two, 1.8)),
        (
            f"Peak memory, {count // 10:,} fits to {count:,}, with their data",
            f"{megabytes(small_peak)} to {megabytes(peak)}",
            "",
        ),
    ]
    return [dict(zip(["What", "Measured", "Ratio (target)"], row, strict=True)) for row in rows]
