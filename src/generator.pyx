"""What every error family can do, derived from its log density and its psi; and two combinations."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_LN2, M_PI, NAN, exp, fabs, isfinite, lgamma, log, log1p, sqrt

from robust_ext._core.memory cimport start
from robust_ext._core.quadrature cimport integrate
from robust_ext._core.vecmath cimport vector

import numpy as np

cdef double NEAREST = 1e-8  # a kink's weight stops growing here
cdef double FARTHEST = 1e300
cdef double LOG_FARTHEST = 690

cdef enum:
    N_STRIDES = 14

# The ends of the first panels, in log z from the bulk.
cdef double[N_STRIDES] STRIDES = [-128, -32, -16, -6, -2, 0, 1, 2, 4, 8, 16, 32, 128, 1400]

cdef struct Moment:
    void* generator
    const double* state
    double power


cdef double log_sphere(int dim) noexcept nogil:
    return M_LN2 if dim == 1 else M_LN2 + dim / 2.0 * log(M_PI) - lgamma(dim / 2.0)


cdef void log_moment(void* context, const double* log_z, double* out, Py_ssize_t n) noexcept nogil:
    cdef Moment* moment = <Moment*>context
    cdef Py_ssize_t i
    vector.exp(log_z, out, n)
    (<Generator>moment.generator).log_density(moment.state, out, 1, out, n)
    for i in range(n):
        out[i] += moment.power * log_z[i]


cdef Integral remainder(Moment* moment, double low) noexcept nogil:
    """From `low` to infinity, past the largest numbers, in closed form or else as a power of z."""
    cdef int dim = (<Generator>moment.generator).dim
    cdef double closed = (<Generator>moment.generator).closed_log_tail(moment.state, exp(low))
    if moment.power == dim and isfinite(closed):
        return Integral(closed - log_sphere(dim), 0)
    cdef double[3] at = [0.5 * LOG_FARTHEST, 0.75 * LOG_FARTHEST, LOG_FARTHEST]
    cdef double[3] f
    log_moment(moment, at, f, 3)
    if f[2] == -INFINITY:
        return Integral(-INFINITY, 0)
    cdef double decay = (f[1] - f[2]) / (at[2] - at[1]), earlier = (f[0] - f[1]) / (at[1] - at[0])
    if not decay > 1e-10:
        return Integral(INFINITY, 0)
    return Integral(f[2] - decay * (low - at[2]) - log(decay), fabs(earlier / decay - 1))


cdef Integral joined(Integral a, Integral b) noexcept nogil:
    if a.log_value < b.log_value:
        a, b = b, a
    if not isfinite(a.log_value):
        return a
    cdef double ratio = exp(b.log_value - a.log_value)
    return Integral(a.log_value + log1p(ratio), (a.error + ratio * b.error) / (1 + ratio))


cdef class Generator:
    """The base class. A subclass supplies `bind`, `log_density` and `psi`; the rest are shortcuts."""

    cdef bint bind(self, const double* shapes, double* state) noexcept nogil:
        return False

    cdef void log_density(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        vector.affine(r, NAN, NAN, out, n)

    cdef void psi(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        vector.affine(r, NAN, NAN, out, n)

    cdef double sum_log_density(
        self, const double* state, const double* r, double factor, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] terms
        cdef double total = 0
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            self.log_density(state, r + i, factor, terms, m)
            total += vector.sum(terms, 1, m)
        return total

    cdef void weight(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] z
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            vector.distance(r + i, factor, NEAREST, FARTHEST, z, m)
            self.psi(state, z, 1, out + i, m)
            vector.divide(out + i, z, FARTHEST, out + i, m)

    cdef double variance(self, const double* state) noexcept nogil:
        return exp(self.integral(state, 2, -INFINITY, INFINITY).log_value) / self.dim

    cdef double closed_log_tail(self, const double* state, double z) noexcept nogil:
        return NAN

    cdef double landmark(self, const double* state) noexcept nogil:
        return 0

    cdef Integral integral(self, const double* state, double moment, double low, double high) noexcept nogil:
        # In log z a power tail decays exponentially, and the peak of a high dimension is smooth.
        cdef Moment context = Moment(<void*>self, state, self.dim + moment)
        cdef Integral total = Integral(-INFINITY, 0)
        cdef double[N_STRIDES + 2] breaks
        cdef double end = min(high, LOG_FARTHEST), bulk = min(max(0, low), end)
        cdef double landmark = log(self.landmark(state)), stop
        cdef int i, count = 1
        if low < end:
            breaks[0] = max(low, bulk + STRIDES[0])
            for i in range(1, N_STRIDES):
                stop = min(end, bulk + STRIDES[i])
                if breaks[count - 1] < landmark < stop:
                    breaks[count] = landmark
                    count += 1
                breaks[count] = stop
                count += stop > breaks[count - 1]
            total = integrate(
                log_moment, &context, breaks, count, 1e-13 + 4 * DBL_EPSILON * context.power * fabs(bulk)
            )
        if high == INFINITY:
            total = joined(total, remainder(&context, max(low, LOG_FARTHEST)))
        total.log_value += log_sphere(self.dim)
        return total

    def states(self, shapes):
        """The bound state of each row of an (m, n_shapes) array."""
        shapes = np.ascontiguousarray(shapes, dtype=float)
        if shapes.ndim != 2 or shapes.shape[1] != self.n_shapes:
            raise ValueError(f"shapes must be (m, {self.n_shapes}), not {shapes.shape}")
        states = np.zeros((len(shapes), self.state_size))
        cdef const double* values = start(shapes)
        cdef double* out = start(states)
        cdef Py_ssize_t i
        for i in range(len(shapes)):
            if not self.bind(values + i * self.n_shapes, out + i * self.state_size):
                raise ValueError(f"the shapes {shapes[i].tolist()} are outside the family's domain")
        return states

    def log_moment(self, double order, shapes=()):
        """The log mean of z**order by quadrature alone, and an estimate of that mean's relative error."""
        state = self.states([shapes])
        cdef Integral result = self.integral(start(state), order, -INFINITY, INFINITY)
        return result.log_value, result.error


cdef class Scaled(Generator):
    """`inner` with its scale multiplied by `factor`."""

    # The state is the inner one, after the inverse of the factor and its log Jacobian.
    cdef Generator inner
    cdef double inverse, log_jacobian

    def __init__(self, Generator inner not None, double factor):
        if not 0 < factor < INFINITY:
            raise ValueError(f"factor must be positive and finite, not {factor}")
        self.inner, self.inverse, self.log_jacobian = inner, 1 / factor, -inner.dim * log(factor)
        self.dim, self.n_shapes, self.state_size = inner.dim, inner.n_shapes, inner.state_size + 2
        self.log_concave, self.cost = inner.log_concave, inner.cost

    cdef bint bind(self, const double* shapes, double* state) noexcept nogil:
        state[0], state[1] = self.inverse, self.log_jacobian
        return self.inner.bind(shapes, state + 2)

    cdef void log_density(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        self.inner.log_density(state + 2, r, factor * state[0], out, n)
        vector.affine(out, 1, state[1], out, n)

    cdef double sum_log_density(
        self, const double* state, const double* r, double factor, Py_ssize_t n
    ) noexcept nogil:
        return self.inner.sum_log_density(state + 2, r, factor * state[0], n) + n * state[1]

    cdef void psi(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        self.inner.psi(state + 2, r, factor * state[0], out, n)
        vector.affine(out, state[0], 0, out, n)

    cdef void weight(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        self.inner.weight(state + 2, r, factor * state[0], out, n)
        vector.affine(out, state[0] * state[0], 0, out, n)

    cdef double variance(self, const double* state) noexcept nogil:
        return self.inner.variance(state + 2) / (state[0] * state[0])

    cdef double closed_log_tail(self, const double* state, double z) noexcept nogil:
        return self.inner.closed_log_tail(state + 2, z * state[0])


cdef class UnitVariance(Scaled):
    """`inner` rescaled, at every value of its shapes, so that each coordinate has variance 1."""

    def __init__(self, Generator inner not None):
        cdef double variance = 1
        if inner.n_shapes == 0:
            state = inner.states([()])
            variance = inner.variance(start(state))
        Scaled.__init__(self, inner, 1 / sqrt(variance))

    cdef bint bind(self, const double* shapes, double* state) noexcept nogil:
        if not Scaled.bind(self, shapes, state):
            return False
        if self.n_shapes:
            state[0] = sqrt(self.inner.variance(state + 2))
            state[1] = self.dim * log(state[0])
        return isfinite(state[1])

    cdef double variance(self, const double* state) noexcept nogil:
        return 1


cdef class Mixture(Generator):
    """(1 - eps) `main` + eps `other`. The learned shapes are those of `main`."""

    cdef Generator main, other
    cdef double eps, log_main, log_other
    cdef object kept
    cdef const double* other_state

    def __init__(self, Generator main not None, Generator other not None, double eps):
        if not 0 <= eps <= 1:
            raise ValueError(f"eps must be between 0 and 1, not {eps}")
        if other.n_shapes or other.dim != main.dim:
            raise ValueError("the second component must have fixed shapes and the dimension of the first")
        self.main, self.other = main, other
        self.eps, self.log_main, self.log_other = eps, log1p(-eps), log(eps)
        self.kept = other.states([()])
        self.other_state = start(self.kept)
        self.dim, self.n_shapes, self.state_size = main.dim, main.n_shapes, main.state_size
        self.cost = main.cost + other.cost + 1.5

    cdef bint bind(self, const double* shapes, double* state) noexcept nogil:
        return self.main.bind(shapes, state)

    cdef void parts(
        self, const double* state, const double* r, double factor, double* main, double* other, Py_ssize_t n
    ) noexcept nogil:
        self.main.log_density(state, r, factor, main, n)
        vector.affine(main, 1, self.log_main, main, n)
        self.other.log_density(self.other_state, r, factor, other, n)
        vector.affine(other, 1, self.log_other, other, n)

    cdef void log_density(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] main, other
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            self.parts(state, r + i, factor, main, other, m)
            vector.log_add_exp(main, other, out + i, m)

    cdef void psi(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] main, other, odds
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            self.parts(state, r + i, factor, main, other, m)
            for j in range(m):
                odds[j] = other[j] - main[j]
            vector.exp(odds, odds, m)
            self.main.psi(state, r + i, factor, main, m)
            self.other.psi(self.other_state, r + i, factor, other, m)
            for j in range(m):
                if 0 < odds[j] < INFINITY:
                    out[i + j] = main[j] / (1 + odds[j]) + other[j] / (1 + 1 / odds[j])
                elif odds[j] >= 0:
                    out[i + j] = other[j] if odds[j] else main[j]
                else:  # both densities are 0 in floating point: the one that falls slower holds the point
                    out[i + j] = min(main[j], other[j])

    cdef double variance(self, const double* state) noexcept nogil:
        cdef double main = (1 - self.eps) * self.main.variance(state) if self.eps < 1 else 0
        return main + (self.eps * self.other.variance(self.other_state) if self.eps > 0 else 0)
