"""Array functions of a family's standard members (location 0, scatter I), one member per shape vector."""

cimport cython
from libc.math cimport M_LN2, copysign, log1p

from robust_ext._core.generator cimport RUN, Generator
from robust_ext._core.memory cimport start
from robust_ext._core.radial cimport Radial, radial
from robust_ext._core.vecmath cimport vector
from robust_ext._core.workers cimport Workers

import numpy as np

cdef enum Function:
    LOG_DENSITY, WEIGHT, PSI, LOG_TAIL, RADIUS, CDF, LOG_CDF, PPF

cdef enum:
    WORTH_TABLES = 200  # points a member; a lone member always has them, so its answers never vary


cdef void pointwise(
    Function function, Generator generator, const double* state, const double* x, double factor, double* out,
    Py_ssize_t n,
) noexcept nogil:
    if function == LOG_DENSITY:
        generator.log_density(state, x, factor, out, n)
    elif function == WEIGHT:
        generator.weight(state, x, factor, out, n)
    else:
        generator.psi(state, x, factor, out, n)


cdef void cumulative(
    Function function, Radial distance, const double* x, double* out, Py_ssize_t n, bint tables
) noexcept nogil:
    cdef double[RUN] tail
    cdef Py_ssize_t i
    if function == RADIUS:
        distance.radius(x, out, n, tables)
    elif function == PPF:
        for i in range(n):
            out[i] = 2 * min(x[i], 1 - x[i])
        distance.radius(out, out, n, tables)
        for i in range(n):
            out[i] = copysign(out[i], x[i] - 0.5)
    else:
        distance.hazard(x, out, n, tables)
        vector.affine(out, -1, 0, out, n)
        if function == LOG_TAIL:
            return
        vector.exp(out, tail, n)
        for i in range(n):
            if function == CDF:  # without a branch, since the signs are unpredictable
                out[i] = (0.5 + copysign(0.5, x[i])) - copysign(0.5, x[i]) * tail[i]
            else:
                out[i] = log1p(-0.5 * tail[i]) if x[i] > 0 else out[i] - M_LN2


@cython.final
cdef class Members:
    """`generator` at each row of an (m, n_shapes) array of its learned shapes.

    An argument's first axis runs over the members. With one member, or no learned shapes, any array will do.
    """

    cdef readonly Generator generator
    cdef Py_ssize_t count, rows
    cdef object states
    cdef const double* first_state
    cdef dict distances

    def __init__(self, Generator generator not None, shapes):
        self.generator, self.rows = generator, len(shapes)
        self.states = generator.states(shapes if generator.n_shapes else [()])
        self.count, self.first_state = len(self.states), start(self.states)
        self.distances = {}

    cdef inline const double* state(self, Py_ssize_t member) noexcept nogil:
        return self.first_state + member * self.generator.state_size

    cdef Radial distance(self, Py_ssize_t member):
        if member not in self.distances:
            made = radial(self.generator, self.state(member), 768 if self.count == 1 else 16)
            self.distances.setdefault(member, made)
        return self.distances[member]

    cdef apply(self, Function function, values, double factor=1, double shift=0):
        values = np.asarray(values, dtype=float, order="C")
        if self.count != 1 and values.shape[:1] != (self.count,):
            raise ValueError(f"expected an array of {self.count} rows, not one of shape {values.shape}")
        result = np.empty(values.shape)
        cdef const double* x = start(values)
        cdef double* out = start(result)
        cdef Py_ssize_t each = values.size // max(self.count, 1), member, i, n
        cdef bint tables = self.count == 1 or each >= WORTH_TABLES
        cdef Workers workers = Workers()
        cdef Radial distance = None
        for member in range(self.count):
            if function > PSI:
                distance = self.distance(member)
            with nogil:
                for i from member * each <= i < (member + 1) * each by RUN:
                    n = min((member + 1) * each - i, RUN)
                    if function > PSI:
                        cumulative(function, distance, x + i, out + i, n, tables)
                    else:
                        pointwise(function, self.generator, self.state(member), x + i, factor, out + i, n)
                    if shift:
                        vector.affine(out + i, 1, shift, out + i, n)
                    workers.poll(n * (100 if function > PSI else self.generator.cost))
        return result

    def log_density(self, r, double factor=1, double shift=0):
        """The log density at the distances |r| * factor, plus `shift`."""
        return self.apply(LOG_DENSITY, r, factor, shift)

    def log_density_at(self, double r):
        """The first member's log density at one distance."""
        self.generator.log_density(self.first_state, &r, 1, &r, 1)
        return r

    def sum_log_density(self, r, double factor=1):
        """Each member's total log density over the same vector of residuals, as the samplers sum it."""
        r = np.ascontiguousarray(r, dtype=float)
        result = np.empty(self.count)
        cdef const double* x = start(r)
        cdef double* out = start(result)
        cdef Py_ssize_t member, n = r.size
        with nogil:
            for member in range(self.count):
                out[member] = self.generator.sum_log_density(self.state(member), x, factor, n)
        return result

    def weight(self, r):
        """psi(z) / z at z = |r|."""
        return self.apply(WEIGHT, r)

    def psi(self, r):
        """Minus the derivative of the log density at z = |r|."""
        return self.apply(PSI, r)

    def log_tail(self, r):
        """The log probability of a distance beyond |r|."""
        return self.apply(LOG_TAIL, r)

    def radius(self, tail):
        """The distance that is exceeded with probability `tail`."""
        return self.apply(RADIUS, tail)

    def cdf(self, r):
        """The distribution function, in one dimension."""
        return self.apply(CDF, r)

    def log_cdf(self, r):
        """Its logarithm."""
        return self.apply(LOG_CDF, r)

    def ppf(self, p):
        """Its inverse."""
        return self.apply(PPF, p)

    def variance(self):
        """The variance of one coordinate, by row of the shapes; infinite where there is none."""
        cdef Py_ssize_t member
        values = [self.generator.variance(self.state(member)) for member in range(self.count)]
        return np.array(np.broadcast_to(values, self.rows))

    def draw(self, rng, Py_ssize_t n):
        """Random errors from a NumPy Generator, of shape (m, n, dim)."""
        uniform = rng.random((self.rows, n))
        np.maximum(uniform, 2.0**-54, out=uniform)
        if self.generator.dim == 1:
            return self.ppf(uniform)[..., None]
        errors = rng.standard_normal((self.rows, n, self.generator.dim))
        with np.errstate(over="ignore"):
            errors *= (self.radius(uniform) / np.sqrt(np.einsum("ijk,ijk->ij", errors, errors)))[..., None]
        return errors
