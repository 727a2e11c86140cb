"""The built-in generators that are one formula. Each gives its log density, psi and any closed forms."""

from libc.math cimport INFINITY, NAN, exp, expm1, fabs, lgamma, log, log1p, sqrt

from robust_ext._core.generator cimport RUN, log_sphere
from robust_ext._core.quadrature cimport integrate
from robust_ext._core.shaped cimport CONSTANT, DERIVED, SHAPES, In, Out, Shaped, normal, normal_constant
from robust_ext._core.special cimport log_beta_tail, log_gamma_ratio
from robust_ext._core.vecmath cimport vector


cdef class Normal(Shaped):
    def __init__(self, dim, shapes=()):
        self.log_concave, self.cost = True, 0.1
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        state[CONSTANT] = normal_constant(self.dim)
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        normal(r, factor, state[CONSTANT], out, n)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        return n * state[CONSTANT] - 0.5 * vector.sum_square(r, factor, n)

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.power(r, factor, 1, out, n)

    cdef void weight(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.power(r, factor, 0, out, n)

    cdef double variance(self, In state) noexcept nogil:
        return 1


cdef class StudentT(Shaped):
    """Shapes: df. Derived: 1 / sqrt(df)."""

    def __init__(self, dim, shapes):
        self.cost = 0.15
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        state[DERIVED] = 1 / sqrt(state[SHAPES])
        state[CONSTANT] = normal_constant(self.dim) + log_gamma_ratio(state[SHAPES] / 2, self.dim / 2.0)
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.log1p_square(r, factor * state[DERIVED], out, n)
        vector.affine(out, -0.5 * (state[SHAPES] + self.dim), state[CONSTANT], out, n)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        cdef double logs = vector.sum_log1p_square(r, factor * state[DERIVED], n)
        return n * state[CONSTANT] - 0.5 * (state[SHAPES] + self.dim) * logs

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double z, df = state[SHAPES]
        cdef Py_ssize_t i
        for i in range(n):
            z = fabs(r[i] * factor)
            out[i] = (df + self.dim) / (df / z + z)

    cdef void weight(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.inverse1p_square(r, factor * state[DERIVED], 1 + self.dim / state[SHAPES], out, n)

    cdef double variance(self, In state) noexcept nogil:
        return state[SHAPES] / (state[SHAPES] - 2) if state[SHAPES] > 2 else INFINITY

    cdef double closed_log_tail(self, In state, double z) noexcept nogil:
        if state[SHAPES] > 200 or z > 1e300:  # the continued fraction would lose digits, or t overflow
            return NAN
        return log_beta_tail(state[SHAPES] / 2, self.dim / 2.0, z * state[DERIVED])


cdef class ExponentialPower(Shaped):
    """exp(-(rate z)**power). Shapes: delta. Derived: power, rate."""

    def __init__(self, dim, shapes):
        self.log_concave, self.cost = True, 0.8
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        cdef double inverse = (1 + state[SHAPES]) / 2
        cdef double log_gamma = lgamma(1 + inverse)
        cdef double log_rate = (lgamma(1 + 3 * inverse) - log_gamma - log(3)) / 2
        if self.dim > 1:
            log_gamma = lgamma(1 + self.dim * inverse) - log(self.dim)
        state[DERIVED], state[DERIVED + 1] = 1 / inverse, exp(log_rate)
        state[CONSTANT] = self.dim * log_rate - log_gamma - log_sphere(self.dim)
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.power(r, factor * state[DERIVED + 1], state[DERIVED], out, n)
        vector.affine(out, -1, state[CONSTANT], out, n)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        if state[DERIVED] == 1:
            return n * state[CONSTANT] - vector.sum_abs(r, factor * state[DERIVED + 1], n)
        return Shaped.sum_log_density(self, state, r, factor, n)

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        vector.power(r, factor * state[DERIVED + 1], state[DERIVED] - 1, out, n)
        vector.affine(out, state[DERIVED] * state[DERIVED + 1], 0, out, n)

    cdef double variance(self, In state) noexcept nogil:
        cdef double ratio = exp(lgamma((self.dim + 2) / state[DERIVED]) - lgamma(self.dim / state[DERIVED]))
        return 1 if self.dim == 1 else ratio / (self.dim * state[DERIVED + 1] * state[DERIVED + 1])


cdef void far_extended_power(void* context, In log_v, Out out, Py_ssize_t n) noexcept nogil:
    cdef double dim = (<Out>context)[0], c = (<Out>context)[1], lam = (<Out>context)[2]
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = (dim * log_v[i] - c * expm1(lam * log_v[i]) / lam) / 2


cdef class ExtendedPower(Shaped):
    """Shapes: c, lam. Derived: 1 / sqrt(c - 1)."""

    def __init__(self, dim, shapes):
        lam = shapes[1]
        self.log_concave = (lam[0] if isinstance(lam, tuple) else lam) >= 0.5
        self.needs_costly = lam != 0
        self.cost = 1 if self.needs_costly else 0.15
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        cdef double df = state[SHAPES] - self.dim, half = self.dim / 2.0
        state[DERIVED] = 1 / sqrt(state[SHAPES] - 1)
        if not self.needs_costly and df > 0:  # a rescaled Student t
            state[CONSTANT] = normal_constant(self.dim) + log_gamma_ratio(df / 2, half)
            state[CONSTANT] += half * log(df / (state[SHAPES] - 1))
        return df > 0 or state[SHAPES + 1] > 0

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double slope = -0.5 * state[SHAPES], lam = state[SHAPES + 1]
        vector.log1p_square(r, factor * state[DERIVED], out, n)
        if lam > 1e-30:
            vector.affine(out, lam, 0, out, n)
            vector.expm1(out, out, n)
            slope /= lam
        vector.affine(out, slope, state[CONSTANT], out, n)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        if self.needs_costly:
            return Shaped.sum_log_density(self, state, r, factor, n)
        cdef double logs = vector.sum_log1p_square(r, factor * state[DERIVED], n)
        return n * state[CONSTANT] - 0.5 * state[SHAPES] * logs

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        # c / (c - 1) z v**(lam - 1), with the power applied in halves lest it underflow alone
        cdef double[RUN] z
        cdef Py_ssize_t i, m
        cdef Out half
        for i from 0 <= i < n by RUN:
            m, half = min(n - i, RUN), out + i
            vector.power(r + i, factor, 1, z, m)
            vector.log1p_square(z, state[DERIVED], half, m)
            vector.affine(half, (state[SHAPES + 1] - 1) / 2, 0, half, m)
            vector.exp(half, half, m)
            vector.multiply(z, half, 1, z, m)
            vector.multiply(z, half, state[SHAPES] / (state[SHAPES] - 1), half, m)

    cdef double closed_log_tail(self, In state, double z) noexcept nogil:
        """With a small lam, much of the mass can lie past the floats. There it is summed over log v."""
        cdef double c = state[SHAPES], lam = state[SHAPES + 1], first = 2 * log(z) - log(c - 1)
        if z < 1e299 or not 1e-30 < lam < 0.02:
            return NAN
        cdef double[3] context = [self.dim, c, lam]
        cdef double peak = max(first, log(self.dim / c) / lam), pull = c / 2 * exp(lam * peak)
        cdef double width = 1 / (pull - self.dim / 2.0 + sqrt(lam * pull))
        cdef double[4] breaks = [max(first, peak - 120 * width), peak, peak + 8 * width, peak + 120 * width]
        cdef double log_front = log_sphere(self.dim) + state[CONSTANT] + self.dim / 2.0 * log(c - 1) - log(2)
        return log_front + integrate(far_extended_power, context, breaks, 4, 1e-13).log_value


cdef class Logistic(Shaped):
    def __init__(self, dim, shapes=()):
        self.log_concave, self.needs_costly, self.cost = True, dim > 1, 0.6
        Shaped.__init__(self, dim, shapes)

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] half
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            vector.affine(r + i, 0.5 * factor, 0, half, m)
            vector.affine(half, -1, 0, out + i, m)
            vector.log_add_exp(half, out + i, out + i, m)
        vector.affine(out, -2, state[CONSTANT], out, n)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] root
        cdef double total = n * state[CONSTANT]
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            vector.power(r + i, factor, 1, root, m)
            total -= vector.sum(root, 1, m)
            vector.affine(root, -0.5, 0, root, m)
            vector.exp(root, root, m)
            total -= 2 * vector.sum_log1p_square(root, 1, m)
        return total

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        vector.distance(r, factor, 0, 50, out, n)
        vector.expm1(out, out, n)
        for i in range(n):
            out[i] /= out[i] + 2


cdef class ContaminatedNormal(Shaped):
    """Shapes: eps, ratio. Derived: 1 / sqrt(ratio), the wide part's log constant."""

    def __init__(self, dim, shapes):
        self.log_concave, self.cost = shapes[0] == 0, 1.1
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        state[CONSTANT] = normal_constant(self.dim) + log1p(-state[SHAPES])
        state[DERIVED] = 1 / sqrt(state[SHAPES + 1])
        state[DERIVED + 1] = normal_constant(self.dim) + self.dim * log(state[DERIVED]) + log(state[SHAPES])
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] wide
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            normal(r + i, factor * state[DERIVED], state[DERIVED + 1], wide, m)
            normal(r + i, factor, state[CONSTANT], out + i, m)
            vector.log_add_exp(wide, out + i, out + i, m)

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] odds  # of the wide part
        cdef double wide = 1 / state[SHAPES + 1] if state[SHAPES] > 0 else 1
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            vector.distance(r + i, factor, 0, 1e100, odds, m)
            vector.multiply(odds, odds, (1 - wide) / 2, odds, m)
            vector.affine(odds, 1, state[DERIVED + 1] - state[CONSTANT], odds, m)
            vector.exp(odds, odds, m)
            for j in range(m):
                out[i + j] = fabs(r[i + j] * factor) * (wide + (1 - wide) / (1 + odds[j]))

    cdef double variance(self, In state) noexcept nogil:
        return 1 + state[SHAPES] * (state[SHAPES + 1] - 1)

    cdef double landmark(self, In state) noexcept nogil:
        return sqrt(self.dim) / state[DERIVED]
