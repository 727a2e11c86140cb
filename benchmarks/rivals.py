"""Runs the scripts in peers/, and judges any sampler's draws by ArviZ's diagnostics."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import arviz
import numpy as np
from workloads import Workload

PEERS = Path(__file__).resolve().parent / "peers"
ROOT = PEERS.parent.parent
ENVIRONMENT = Path(os.environ.get("ROBUST_EXT_PEERS", ROOT / ".venv-peers"))


class PeerRuns(NamedTuple):
    label: str
    draws: np.ndarray  # (run, chain, draw, parameter)
    cpu: np.ndarray
    wall: np.ndarray


def interpreter() -> Path:
    """The peers' Python 3.12, set up on first use."""
    requirements, record = PEERS / "requirements.txt", ENVIRONMENT / "requirements.txt"
    if not record.exists() or record.read_text() != requirements.read_text():
        setup = [sys.executable, ROOT / "ci" / "environments.py", "3.12", ENVIRONMENT, "-r", requirements]
        subprocess.run(setup, check=True)
        record.write_text(requirements.read_text())
    return ENVIRONMENT / "bin" / "python"


def run_peer(peer: str, setting: str, work: Workload, responses: list[np.ndarray], length: int) -> PeerRuns:
    """Four chains of `length` warm-up and `length` kept draws, once for each of `responses`."""
    options = json.dumps({**work.peer_options(), "setting": setting, "length": length})
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={ENVIRONMENT / 'cache'}"}
    with tempfile.TemporaryDirectory() as scratch:
        job, result = Path(scratch, "job.npz"), Path(scratch, "result.npz")
        np.savez(job, X=work.X, responses=responses, options=options)
        command = [interpreter(), PEERS / f"with_{peer.lower()}.py", job, result]
        subprocess.run(command, env=os.environ | caches, stdout=subprocess.DEVNULL, check=True)
        with np.load(result) as saved:
            return PeerRuns(
                f"{peer} {saved['version']}, {setting}", saved["draws"], saved["cpu"], saved["wall"]
            )


def each_parameter(statistic, draws: np.ndarray, **options) -> np.ndarray:
    return np.array([np.ravel(statistic(draws[..., j], **options))[0] for j in range(draws.shape[-1])])


def smallest_ess(draws: np.ndarray) -> tuple[float, float]:
    """The smallest bulk or tail ESS over the parameters, and the smallest bulk ESS."""
    bulk = each_parameter(arviz.ess, draws, method="bulk").min()
    return min(bulk, each_parameter(arviz.ess, draws, method="tail", prob=(0.05, 0.95)).min()), bulk


def disagreement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference in any parameter's mean or sd, in Monte Carlo errors."""
    worst = 0.0
    for method, statistic in [("mean", np.mean), ("sd", np.std)]:
        error = np.hypot(*(each_parameter(arviz.mcse, draws, method=method) for draws in (ours, theirs)))
        worst = max(worst, np.max(np.abs(statistic(ours, (0, 1)) - statistic(theirs, (0, 1))) / error))
    return worst
