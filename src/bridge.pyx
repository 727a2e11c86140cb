"""The evidence by bridge sampling between the chains and the mixture (Meng and Wong, 1996).

The error is that of Frühwirth-Schnatter (2004).
"""

from libc.math cimport exp, fabs, log, sqrt

from robust_ext._core.diagnostics cimport ess_mean
from robust_ext._core.linalg cimport clip, copy
from robust_ext._core.sampler cimport Sampler
from robust_ext._core.selection cimport select

cdef enum:
    BLOCK = 512


cdef int bridge(Sampler sampler) except -1 nogil:
    cdef Py_ssize_t length = sampler.trace.length, chains = sampler.chains, n = length * chains, i, chain
    cdef Py_ssize_t blocks = <Py_ssize_t>clip(2 * sampler.trace.least_ess / BLOCK, 4, 200), m = blocks * BLOCK
    cdef int d = sampler.size, _
    cdef double* posterior = sampler.arena.doubles(n)  # log weights of the draws, chain by chain
    cdef double* proposal = sampler.arena.doubles(m)
    cdef double* terms = sampler.arena.doubles(max(n, m))
    cdef double* points = sampler.arena.doubles(BLOCK * d)
    for i in range(length):
        sampler.mixture.log_density(sampler.trace.theta + i * chains * d, chains, terms, NULL)
        sampler.target.workers.poll(chains * sampler.mixture.cost())
        for chain in range(chains):
            posterior[chain * length + i] = sampler.trace.heights[i * chains + chain] - terms[chain]
    for i in range(blocks):
        sampler.propose(points, terms, proposal + i * BLOCK, BLOCK)

    cdef double ratio = min(sampler.trace.least_ess, n) / m, step, above, below
    copy(terms, posterior, n)
    cdef double estimate = select(terms, NULL, n, 0.5 * n)
    for _ in range(200):
        above = bridged(proposal, m, estimate, -1, ratio, 1, terms)
        below = bridged(posterior, n, estimate, 1, 1, ratio, terms)
        step = log(above / below)
        estimate += step
        if fabs(step) < 1e-6:
            break
    cdef double variance = relative_variance(terms, n, below) / clip(ess_mean(terms, chains, length), 1, n)
    above = bridged(proposal, m, estimate, -1, ratio, 1, terms)
    sampler.log_evidence = estimate
    sampler.log_evidence_error = sqrt(variance + relative_variance(terms, m, above) / m)
    return 0


cdef double bridged(
    const double* log_weights, Py_ssize_t n, double estimate, double sign, double a, double b, double* terms
) noexcept nogil:
    """The mean of 1 / (a + b w^sign), for weights w relative to the estimate."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        terms[i] = 1 / (a + b * exp(min(sign * (log_weights[i] - estimate), 600)))
        total += terms[i]
    return total / n


cdef double relative_variance(const double* terms, Py_ssize_t n, double mean) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += (terms[i] / mean - 1) ** 2
    return total / n
