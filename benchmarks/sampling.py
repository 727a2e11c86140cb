"""Effective draws per CPU second, beside the fastest peer, with a check that the posteriors agree."""

from __future__ import annotations

import sys

import numpy as np
from rivals import disagreement, run_peer, smallest_ess
from scipy.linalg.blas import dgemm
from timing import against, best, duration, figure, median
from workloads import WORKLOADS, Workload, workload

NUMPYRO_DENSE, NUMPYRO_DIAGONAL = ("NumPyro", "dense"), ("NumPyro", "diag")
NUTPIE_LOW_RANK, NUTPIE_DIAGONAL = ("nutpie", "low_rank"), ("nutpie", "diag")
# The target, the peers' repetitions, and the peers and settings that are not far behind the best.
PLAN = {
    "W1": (15, 9, [NUMPYRO_DENSE]),
    "W2": (40, 3, [NUMPYRO_DENSE, NUTPIE_LOW_RANK]),
    "W3": (100, 1, [NUMPYRO_DENSE, NUTPIE_LOW_RANK]),
    "W4": (200, 1, [NUTPIE_LOW_RANK]),
    "W5": (40, 3, [NUMPYRO_DENSE, NUTPIE_LOW_RANK]),
    "W6": (40, 3, [NUMPYRO_DENSE, NUTPIE_LOW_RANK]),
    "Wide 1": (3, 3, [NUMPYRO_DIAGONAL]),
    "Wide 2": (3, 1, [NUMPYRO_DIAGONAL, NUTPIE_DIAGONAL]),
    "Multivariate 1": (10, 3, [NUMPYRO_DENSE, NUMPYRO_DIAGONAL]),
    "Multivariate 2": (10, 1, [NUMPYRO_DIAGONAL]),
}
AGREEMENT = 5.0  # Monte Carlo errors; chance passes it about once in 2,000 runs of this table


def multiply_adds_per_second() -> float:
    square = np.ones((1000, 1000), order="F")
    return square.size * len(square) / best(lambda: dgemm(1.0, square, square)).cpu


def fastest_peer(work: Workload, peers: list[tuple[str, str]], repetitions: int, length: int):
    """The best peer's median rates by the smallest ESS and by bulk ESS, its label and its draws."""
    results = []
    for peer, setting in peers:
        runs = run_peer(peer, setting, work, [work.y] * repetitions, length)
        rates = np.median([smallest_ess(draws) for draws in runs.draws] / runs.cpu[:, None], axis=0)
        results.append((*rates, runs.label, np.concatenate(runs.draws)))
    return max(results, key=lambda result: result[0])


def row(name: str, limit: float, quick: bool) -> dict[str, str]:
    target, repetitions, peers = PLAN[name]
    work = workload(name)
    ours = median(lambda seed: work.model().fit(ess=4000, seed=seed), seconds=0.2 if quick else 2)
    rate, bulk_rate = np.array(smallest_ess(ours.result.draws)) / ours.cpu
    effort = (peers[:1], 1, 300) if quick else (peers, repetitions, 1000)
    peer_rate, peer_bulk_rate, label, peer_draws = fastest_peer(work, *effort)
    gap = disagreement(ours.result.draws, peer_draws)
    sound = gap < AGREEMENT and not ours.result.sample.trouble
    return {
        "Workload": f"{name}: {WORKLOADS[name][0]}",
        "CPU time": duration(ours.cpu),
        "ESS/s (bulk)": f"{figure(rate)} ({figure(bulk_rate)})",
        "Best peer": label,
        "Its ESS/s (bulk)": f"{figure(peer_rate)} ({figure(peer_bulk_rate)})",
        "Ratio (target)": against(rate / peer_rate, target) if sound else "**void: the answers differ**",
        "Share of `dgemm` limit": f"{figure(100 * rate * work.multiply_adds / limit, 2)}%",
        "Largest gap, in MCSE": f"{gap:.1f}",
    }


def measure(quick: bool) -> list[dict[str, str]]:
    limit = multiply_adds_per_second()
    rows = []
    for name in ["W1", "W5", "W6", "Multivariate 1"] if quick else PLAN:
        rows.append(row(name, limit, quick))
        print(*rows[-1].values(), sep="; ", file=sys.stderr)
    return rows
