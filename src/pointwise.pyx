"""The target's parts at reported draws, which are C-ordered (m, size) arrays."""

from libc.math cimport INFINITY, NAN, isnan

from robust_ext._core.linalg cimport copy, fill
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.rows cimport Rows
from robust_ext._core.target cimport Target

import numpy as np

cdef enum:
    BLOCK_CELLS = 1 << 21


cdef double load(
    Target target, const double* draw, double* projection, double* state, double* work
) noexcept nogil:
    if not target.parameters.read(draw, work, work + target.size):
        return NAN
    if not target.generator.bind(work + target.parameters.first_shape, state):
        return NAN
    return target.parameters.project(work, projection, work + target.size)


def by_row(Target target, draws, bint densities):
    """Each row's distance, or its log density before any relative scale, as (m, n)."""
    cdef Rows rows = target.rows
    cdef Py_ssize_t m = len(draws), n = rows.n, first = 0, count, i, row
    cdef Py_ssize_t block = max(1, min(64, m, BLOCK_CELLS // max(1, n * rows.k)))
    cdef int k = rows.k, size = k * rows.width, state_size = target.generator.state_size
    result = np.empty((m, n))
    cdef const double* source = start(draws)
    cdef double* out = start(result)
    cdef Arena arena = Arena()
    cdef double* projections = arena.doubles(block * size)
    cdef double* states = arena.doubles(block * state_size)
    cdef double* log_roots = arena.doubles(block)
    cdef double* z = arena.doubles(block * k * n)
    cdef double* work = arena.doubles(target.size + target.parameters.work_size)
    cdef const double* r
    with nogil:
        while first < m and n > 0:
            count = min(block, m - first)
            for i in range(count):
                log_roots[i] = load(
                    target, source + (first + i) * target.size, projections + i * size,
                    states + i * state_size, work,
                )
            rows.project(projections, count * k, 0, n, z)
            for i in range(count):
                r = rows.lengths(z + i * k * n, n, out)
                if isnan(log_roots[i]):
                    fill(out, NAN, n)
                elif densities:
                    target.generator.log_density(states + i * state_size, r, 1, out, n)
                    for row in range(n):
                        out[row] += log_roots[i]
                else:
                    copy(out, r, n)
                out += n
            first += count
            target.workers.poll(count * target.draw_cost)
    return result


def log_density(Target target, draws, bint likelihood, bint gradient):
    """The log posterior, or the log prior, as a density of the values; and if asked its gradient in them.

    The gradient is in the user's coefficients. Outside the support the two are -inf and 0.
    """
    cdef Parameters parameters = target.parameters
    cdef Py_ssize_t m = len(draws), i
    cdef int d = target.size
    result, slopes = np.empty(m), np.zeros((m, d)) if gradient else None
    cdef const double* source = start(draws)
    cdef double* out = start(result)
    cdef double* derivatives = start(slopes)
    cdef Arena arena = Arena()
    cdef double* theta = arena.doubles(m * d)
    cdef double* inside = arena.doubles(m)
    cdef double* values = arena.doubles(3 * d)
    cdef double* work = arena.doubles(parameters.work_size)
    cdef double* projection = arena.doubles(target.rows.k * target.rows.width)
    with nogil:
        for i in range(m):
            inside[i] = (
                parameters.read(source + i * d, values, work) and parameters.pack(values, theta + i * d)
            )
            if inside[i] and not likelihood:
                out[i] = parameters.log_prior(
                    values, parameters.project(values, projection, work), NULL, NULL, work
                )
        if likelihood:
            target.evaluate(theta, m, out, derivatives)
        for i in range(m):
            if not (inside[i] and out[i] > -INFINITY):
                out[i] = -INFINITY
                if gradient:
                    fill(derivatives + i * d, 0, d)
            elif likelihood:
                out[i] += target.log_constant - parameters.unpack(theta + i * d, values, values + d)
                if gradient:
                    leave_theta(parameters, derivatives + i * d, values + d)
    return result, slopes


cdef void leave_theta(Parameters parameters, double* gradient, const double* slopes) noexcept nogil:
    cdef int p = parameters.rows.p, i
    for i in range(parameters.size):
        gradient[i] = (gradient[i] - slopes[parameters.size + i]) / slopes[i]
    for i in range(parameters.n_coefficients):
        if i % p:
            gradient[i] += gradient[i - i % p] * parameters.rows.centre[i % p]
