"""nutpie's NUTS on a PyMC model compiled by Numba. The setting is "diag" or "low_rank"."""

import exchange
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

job = exchange.receive()
n, p = job.X.shape
response = job.responses[0]  # compiled in as a constant, which is quickest; every run must share it


def regression():
    intercept = pm.Normal("intercept", 0, job.intercept_sd)
    slopes = pm.Normal("slopes", 0, 10, shape=p)
    scale = pm.HalfNormal("scale", 5)
    fitted = intercept + pt.dot(np.asfortranarray(job.X), slopes)
    if job.power:
        factor, power = job.power
        pm.Potential("y", -factor * pt.sum(pt.abs((response - fitted) / scale) ** power) - n * pt.log(scale))
    else:
        df = job.df or pm.Gamma("df", alpha=2, beta=0.1)
        pm.StudentT("y", nu=df, mu=fitted, sigma=scale, observed=response)


def location_and_scatter():
    k = response.shape[1]
    location = pm.Normal("location", 0, 10, shape=k)
    scales = pm.HalfNormal.dist(5, shape=k)
    packed = pm.LKJCholeskyCov("root", n=k, eta=2, sd_dist=scales, compute_corr=False)
    root = pm.math.expand_packed_triangular(k, packed)
    whitened = pt.dot(response - location, pt.linalg.solve_triangular(root, pt.eye(k), lower=True).T)
    kernel = pt.sum(pt.log1p(pt.sum(whitened**2, axis=1) / job.df))
    pm.Potential("y", -(job.df + k) / 2 * kernel - n * pt.sum(pt.log(pt.diag(root))))


with pm.Model() as model:
    (regression if response.ndim == 1 else location_and_scatter)()
compiled = nutpie.compile_pymc_model(model, backend="numba", freeze_model=True)


def sample(_, seed):
    posterior = nutpie.sample(
        compiled,
        tune=job.length,
        draws=job.length,
        chains=exchange.CHAINS,
        cores=exchange.CORES,
        seed=seed,
        progress_bar=False,
        adaptation=job.setting,
        **({"mass_matrix_eigval_cutoff": 1.2} if job.setting == "low_rank" else {}),
    )["posterior"]
    sites = [posterior[variable.name].values for variable in model.free_RVs]
    if response.ndim == 2:
        k = response.shape[1]
        root = np.zeros((exchange.CHAINS, job.length, k, k))
        root[:, :, *np.tril_indices(k)] = sites[1]
        sites[1] = exchange.scales_and_correlations(root)
    return np.dstack(sites)


exchange.answer(job, sample, nutpie.__version__)
