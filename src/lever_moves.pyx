"""Long moves along one lever's direction: into its far tail, or over to the mode of a row that disagrees."""

from libc.math cimport INFINITY, exp, log, log1p, sqrt
from numpy.random cimport bitgen_t

from robust_ext._core.levers cimport PARTNERS, Levers
from robust_ext._core.linalg cimport add_scaled, copy, dot, invert_upper, scale, times_upper
from robust_ext._core.randomness cimport below, gamma, normal, normals, uniform

cdef double TAIL_DF = 3  # the log of a fresh residual's length is t: heavier than any family's tail


cdef double lever_move(
    Levers levers, bitgen_t* stream, const double* theta, double* candidate, double* work
) noexcept nogil:
    cdef int k = levers.target.rows.k, lever = below(stream, levers.count), other
    cdef double* values = work
    cdef double* change = values + levers.target.size
    cdef double* z = change + k
    cdef double* root = z + k
    cdef double length, log_ratio = levers.target.parameters.unpack(theta, values, NULL)
    levers.residuals(values, lever, change)
    if levers.n_partners[lever] and uniform(stream) < 0.5:
        # Reflect about the point midway between fitting this row and fitting its partner.
        other = levers.partners[lever * PARTNERS + below(stream, levers.n_partners[lever])]
        levers.residuals(values, other, z)
        add_scaled(change, 1 / levers.coupling(lever, other), z, k)
    else:
        levers.target.parameters.root(values, root)
        copy(z, change, k)
        times_upper(z, 1, k, root, False)
        log_ratio += fresh_density(0.5 * log(dot(z, z, k)), k)
        length = normal(stream) * sqrt(0.5 * TAIL_DF / gamma(stream, 0.5 * TAIL_DF))
        log_ratio -= fresh_density(length, k)
        normals(stream, z, k)
        scale(z, exp(length) / sqrt(dot(z, z, k)), k)
        invert_upper(root, k)
        times_upper(z, 1, k, root, False)
        add_scaled(change, -1, z, k)
    levers.pull(values, lever, change)
    if not levers.target.parameters.pack(values, candidate):
        return -INFINITY
    other = levers.target.parameters.n_coefficients
    copy(candidate + other, theta + other, levers.target.size - other)
    return log_ratio - levers.target.parameters.unpack(candidate, values, NULL)


cdef inline double fresh_density(double log_length, int k) noexcept nogil:
    return -0.5 * (TAIL_DF + 1) * log1p(log_length * log_length / TAIL_DF) - k * log_length
