"""How a peer's script, in its own environment, gets its job and hands back draws and times."""

import json
import os
import sys
import time
from types import SimpleNamespace

import numpy as np

CHAINS = 4
CORES = 2 if (os.cpu_count() or 1) > 1 else 1


def receive():
    """X (n, p) without the ones; `responses` (runs, n) or (runs, n, k); and the options."""
    with np.load(sys.argv[1]) as job:
        return SimpleNamespace(X=job["X"], responses=job["responses"], **json.loads(str(job["options"])))


def answer(job, sample, version):
    """Time `sample(y, seed) -> (chain, draw, parameter)` on each response."""
    draws, cpu, wall = [], [], []
    for seed, y in enumerate(job.responses, 1):
        started = time.process_time(), time.perf_counter()
        draws.append(sample(y, seed))
        cpu.append(time.process_time() - started[0])
        wall.append(time.perf_counter() - started[1])
    np.savez(sys.argv[2], draws=draws, cpu=cpu, wall=wall, version=version)


def scales_and_correlations(root):
    """From Cholesky factors of the scatter, in the order that robust-ext reports them."""
    scatter = root @ np.swapaxes(root, -1, -2)
    scales = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    i, j = np.triu_indices(scales.shape[-1], 1)
    return np.dstack([scales, scatter[..., i, j] / (scales[..., i] * scales[..., j])])
