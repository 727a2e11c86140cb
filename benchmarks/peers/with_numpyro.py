"""NumPyro's NUTS.

The settings "dense" and "diag" name the mass matrix; a whole chain is compiled beforehand, which is
much quicker than `MCMC.run`. The setting "default" is `MCMC.run` as the manual shows it.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import exchange
import numpy as np

job = exchange.receive()
os.environ["JAX_PLATFORMS"] = "cpu"
devices = exchange.CHAINS if job.setting == "default" else exchange.CORES  # idle ones cost CPU time
# The last flag turns off a fusion that is slower here and takes 17 GB on 100,000 rows.
os.environ["XLA_FLAGS"] = (
    f"--xla_force_host_platform_device_count={devices} --xla_cpu_multi_thread_eigen=false "
    "--xla_cpu_experimental_ynn_fusion_type="
)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpyro  # noqa: E402
from numpyro import distributions, infer  # noqa: E402

numpyro.enable_x64()
n, p = job.X.shape


def regression(y):
    if job.flat:
        anywhere = distributions.ImproperUniform(distributions.constraints.real, (), ())
        intercept = numpyro.sample("intercept", anywhere)
        slopes = numpyro.sample("slopes", anywhere.expand([p]).to_event(1))
        scale = numpyro.sample(
            "scale", distributions.ImproperUniform(distributions.constraints.positive, (), ())
        )
        numpyro.factor("jeffreys", -jnp.log(scale))
    else:
        intercept = numpyro.sample("intercept", distributions.Normal(0, job.intercept_sd))
        slopes = numpyro.sample("slopes", distributions.Normal(0, 10).expand([p]).to_event(1))
        scale = numpyro.sample("scale", distributions.HalfNormal(5))
    fitted = intercept + jnp.asarray(job.X) @ slopes
    if job.power:
        factor, power = job.power
        numpyro.factor("y", -factor * jnp.sum(jnp.abs((y - fitted) / scale) ** power) - n * jnp.log(scale))
    else:
        df = job.df or numpyro.sample("df", distributions.Gamma(2, 0.1))
        numpyro.sample("y", distributions.StudentT(df, fitted, scale, validate_args=False), obs=y)


def location_and_scatter(y):
    k = y.shape[1]
    location = numpyro.sample("location", distributions.Normal(0, 10).expand([k]).to_event(1))
    scale = numpyro.sample("scale", distributions.HalfNormal(5).expand([k]).to_event(1))
    root = scale[:, None] * numpyro.sample("correlation", distributions.LKJCholesky(k, 2.0))
    # One small inverse and a product are quicker than MultivariateStudentT's solve for every row.
    whitened = (y - location) @ jax.scipy.linalg.solve_triangular(root, jnp.eye(k), lower=True).T
    kernel = jnp.sum(jnp.log1p(jnp.sum(whitened**2, axis=1) / job.df))
    numpyro.factor("y", -(job.df + k) / 2 * kernel - n * jnp.sum(jnp.log(jnp.diag(root))))


model = regression if job.responses.ndim == 2 else location_and_scatter


def in_order(sites):
    if "correlation" in sites:
        root = sites["scale"][..., None] * sites["correlation"]
        return np.dstack([sites["location"], exchange.scales_and_correlations(np.asarray(root))])
    return np.dstack([sites[name] for name in ["intercept", "slopes", "scale", "df"] if name in sites])


def chain(key, y):
    if (job.responses == job.responses[0]).all():
        y = jnp.asarray(job.responses[0])  # as a constant it compiles to quicker code
    kernel = infer.NUTS(model, dense_mass=job.setting == "dense")

    def advance(state, _):
        state = kernel.sample(state, (y,), {})
        return state, state.z

    _, path = jax.lax.scan(advance, kernel.init(key, job.length, model_args=(y,)), length=2 * job.length)
    kept = jax.tree.map(lambda values: values[job.length :], path)
    return jax.vmap(kernel.postprocess_fn((y,), {}))(kept)


def compiled_sampler():
    def inputs(y, seed, index):
        key = np.array([seed, index], dtype=np.uint32)
        return jax.device_put((key, y), jax.devices()[index % exchange.CORES])

    programs = [
        jax.jit(chain).lower(*inputs(job.responses[0], 0, c)).compile() for c in range(exchange.CORES)
    ]
    pool = ThreadPoolExecutor(exchange.CORES)

    def sample(y, seed):
        def run(index):
            return jax.device_get(programs[index % exchange.CORES](*inputs(y, seed, index)))

        chains = list(pool.map(run, range(exchange.CHAINS)))
        return in_order({name: np.stack([each[name] for each in chains]) for name in chains[0]})

    return sample


def default_sampler():
    sampler = infer.MCMC(
        infer.NUTS(model),
        num_warmup=job.length,
        num_samples=job.length,
        num_chains=exchange.CHAINS,
        progress_bar=False,
    )

    def sample(y, seed):
        sampler.run(jax.random.key(seed), y)
        sampler.print_summary()
        return in_order(sampler.get_samples(group_by_chain=True))

    return sample


exchange.answer(
    job, default_sampler() if job.setting == "default" else compiled_sampler(), numpyro.__version__
)
