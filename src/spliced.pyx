"""The built-in generators that are a core out to some distance, and a power-like tail beyond it."""

from libc.math cimport INFINITY, NAN, asinh, exp, fabs, lgamma, log, log1p, pow, sinh, sqrt

from robust_ext._core.generator cimport RUN, log_sphere
from robust_ext._core.shaped cimport (
    CONSTANT, DERIVED, SHAPES, STATE_SIZE, In, Out, Shaped, normal, normal_constant
)
from robust_ext._core.special cimport kummer, saturation
from robust_ext._core.vecmath cimport vector


cdef bint half_squares(In r, double factor, double edge, Out u, Py_ssize_t n) noexcept nogil:
    """z**2 / 2, with z taken no farther than `edge`. True if any point is beyond."""
    cdef bint far = vector.distance(r, factor, 0, edge, u, n)
    vector.multiply(u, u, 0.5, u, n)
    return far


cdef void power_tail(
    In core, In r, double factor, double edge, double power, bint far, Out out, Py_ssize_t n
) noexcept nogil:
    """`core`, a log density taken no farther than `edge`, continued as z**-power if any point is `far`."""
    if far:
        vector.distance(r, factor / edge, 1, INFINITY, out, n)
        vector.log(out, out, n)
        vector.combine(core, out, -power, 0, out, n)
    else:
        vector.affine(core, 1, 0, out, n)


cdef class Slash(Shaped):
    """exp(-u) M(1, s + 1, u), which becomes a power of u. Shapes: df. Derived: s, the z where it does."""

    def __init__(self, dim, shapes):
        self.cost = 2.1
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        cdef double s = state[SHAPES] + self.dim / 2.0
        state[DERIVED], state[DERIVED + 1] = s, sqrt(2 * saturation(s + 1))
        state[CONSTANT] = normal_constant(self.dim) + log(state[SHAPES] / s)
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] u, core
        cdef Py_ssize_t i, m
        cdef bint far
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            far = half_squares(r + i, factor, state[DERIVED + 1], u, m)
            kummer(state[DERIVED], u, core, m, False)
            vector.log(core, core, m)
            vector.combine(core, u, -1, state[CONSTANT], core, m)
            power_tail(core, r + i, factor, state[DERIVED + 1], 2 * state[DERIVED], far, out + i, m)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] u, core
        cdef double total = n * state[CONSTANT]
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            if half_squares(r + i, factor, state[DERIVED + 1], u, m):
                total -= 2 * state[DERIVED] * vector.sum_log_plus(r + i, factor / state[DERIVED + 1], m)
            kummer(state[DERIVED], u, core, m, False)
            total += vector.sum_log_plus(core, 1, m) - vector.sum(u, 1, m)
        return total

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] u, upper
        cdef double z, s = state[DERIVED], edge = state[DERIVED + 1]
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            half_squares(r + i, factor, edge, u, m)
            kummer(s + 1, u, upper, m, False)
            for j in range(m):
                z = fabs(r[i + j] * factor)
                out[i + j] = 2 * s / z if z > edge else z * s * upper[j] / (s + 1 + u[j] * upper[j])

    cdef double variance(self, In state) noexcept nogil:
        return state[SHAPES] / (state[SHAPES] - 1) if state[SHAPES] > 1 else INFINITY


cdef class RamsayNovick(Shaped):
    """eta = z**2 / 2 exp(-x) M(1, 2 / b + 1, x), at x = a z**b.

    Shapes: a, b. Derived: the limit, the z where eta stops growing (or the limit, if sooner).
    """

    cdef double limit  # 0 for the default

    def __init__(self, dim, shapes, limit=None):
        self.limit = limit or (50 if dim == 1 else 0)
        self.needs_costly, self.cost = True, 1.7 if shapes[1] in (1, 2) else 2.9
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        cdef double a = state[SHAPES], b = state[SHAPES + 1]
        state[DERIVED] = self.limit if self.limit else smooth_limit(a, b, self.dim)
        state[DERIVED + 1] = min(state[DERIVED], pow(saturation(2 / b) / a, 1 / b))
        return state[DERIVED] > 0

    cdef double straighten(self, In state, double coordinate, bint back) noexcept nogil:
        """The constant turns sharply where the plateau's depth, eta at infinity, is about 6."""
        cdef double b = state[SHAPES + 1], level = lgamma(2 / b) - log(6 * b)
        if back:
            return (level - 2 * sinh(coordinate / 2)) * b / 2
        return 2 * asinh(level / 2 - coordinate / b)

    cdef bint eta(self, In state, In r, double factor, Out twice, Py_ssize_t n) noexcept nogil:
        """Twice eta, up to the limit. True if any point is beyond it."""
        cdef double[RUN] z, x
        cdef bint far = vector.distance(r, factor, 0, state[DERIVED + 1], z, n)
        vector.power(z, 1, state[SHAPES + 1], x, n)
        vector.affine(x, state[SHAPES], 0, x, n)
        kummer(2 / state[SHAPES + 1], x, twice, n, True)
        vector.multiply(z, z, 1, z, n)
        vector.multiply(twice, z, 1, twice, n)
        return far and vector.distance(r, factor, 0, state[DERIVED], z, n)

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] core
        cdef Py_ssize_t i, m
        cdef bint far
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            far = self.eta(state, r + i, factor, core, m)
            vector.affine(core, -0.5, state[CONSTANT], core, m)
            power_tail(core, r + i, factor, state[DERIVED], self.dim + 1, far, out + i, m)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] core
        cdef double total = n * state[CONSTANT]
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            if self.eta(state, r + i, factor, core, m):
                total -= (self.dim + 1) * vector.sum_log_plus(r + i, factor / state[DERIVED], m)
            total -= vector.sum(core, 0.5, m)
        return total

    cdef double landmark(self, In state) noexcept nogil:
        return state[DERIVED]

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] damping
        cdef double z, limit = state[DERIVED]
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            vector.power(r + i, factor, state[SHAPES + 1], damping, m)
            vector.affine(damping, -state[SHAPES], 0, damping, m)
            vector.exp(damping, damping, m)
            for j in range(m):
                z = fabs(r[i + j] * factor)
                out[i + j] = (self.dim + 1) / z if z > limit else z * damping[j]

    cdef double variance(self, In state) noexcept nogil:
        return INFINITY


cdef double smooth_limit(double a, double b, int dim) noexcept nogil:
    """Where z psi(z) falls back to the tail's dim + 1, or 50 if that is sooner; 0 if it never gets so high.

    Joining there is smooth, and leaves the least mass outside the core. In x = a z**b the equation is
    x - s log x = level, which is convex, so Newton's method falls to its upper root.
    """
    cdef double s = 2 / b, level = -log(dim + 1) - s * log(a), x = a * pow(50, b), step
    cdef int _
    if x - s * log(x) < level:
        return 50
    if x <= s or s - s * log(s) >= level:
        return 0
    x = min(x, 2 * (level + s * log(2 * s) - s))
    for _ in range(60):
        step = (x - s * log(x) - level) / (1 - s / x)
        x -= step
        if step < 1e-9 * x:
            break
    return pow(x / a, 1 / b)


cdef class LogPareto(Shaped):
    """Shapes: rho. Derived: tau, log tau, lambda."""

    def __init__(self, dim, shapes):
        self.needs_costly, self.cost = True, 1.1
        Shaped.__init__(self, dim, shapes)

    cdef double costly(self, In state) noexcept nogil:
        """Log tau, the normal distance that holds mass rho. Newton's method on a concave log tail."""
        cdef double[STATE_SIZE] wide  # the state of a core that never ends
        cdef double log_tau = 0.5 * log(self.dim + 1), log_tail, step
        cdef int _
        wide[CONSTANT], wide[DERIVED] = normal_constant(self.dim), INFINITY
        for _ in range(60):
            log_tail = self.integral(wide, 0, log_tau, INFINITY).log_value
            step = (log_tail - log1p(-state[SHAPES])) * exp(log_tail - self.log_edge_density(log_tau))
            log_tau += step
            if fabs(step) < 1e-10:
                break
        return log_tau

    cdef double log_edge_density(self, double log_tau) noexcept nogil:
        """That of log z, under the normal."""
        return log_sphere(self.dim) + normal_constant(self.dim) + self.dim * log_tau - exp(2 * log_tau) / 2

    cdef void complete(self, Out state, double log_tau) noexcept nogil:
        state[CONSTANT] = normal_constant(self.dim) if log_tau > 0 else NAN
        state[DERIVED], state[DERIVED + 1] = exp(log_tau), log_tau
        state[DERIVED + 2] = exp(self.log_edge_density(log_tau)) * log_tau / (1 - state[SHAPES])

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] core, excess
        cdef Py_ssize_t i, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            if not vector.distance(r + i, factor, 0, state[DERIVED], core, m):
                normal(core, 1, state[CONSTANT], out + i, m)
                continue
            vector.distance(r + i, factor / state[DERIVED], 1, INFINITY, excess, m)
            vector.log(excess, excess, m)
            normal(core, 1, state[CONSTANT], core, m)
            vector.combine(core, excess, -self.dim, 0, core, m)
            vector.affine(excess, 1 / state[DERIVED + 1], 1, excess, m)
            vector.log(excess, excess, m)
            vector.combine(core, excess, -1 - state[DERIVED + 2], 0, out + i, m)

    cdef double sum_log_density(self, In state, In r, double factor, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] z
        cdef double total = n * state[CONSTANT]
        cdef Py_ssize_t i, m
        cdef bint far
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            far = vector.distance(r + i, factor, 0, state[DERIVED], z, m)
            total -= 0.5 * vector.sum_square(z, 1, m)
            if far:
                vector.distance(r + i, factor, state[DERIVED], INFINITY, z, m)
                vector.log(z, z, m)
                total -= self.dim * (vector.sum(z, 1, m) - m * state[DERIVED + 1])
                total -= (1 + state[DERIVED + 2]) * vector.sum_log_plus(z, 1 / state[DERIVED + 1], m)
        return total

    cdef void psi(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double z
        cdef Py_ssize_t i
        for i in range(n):
            z = fabs(r[i] * factor)
            out[i] = (self.dim + (1 + state[DERIVED + 2]) / log(z)) / z if z > state[DERIVED] else z

    cdef double variance(self, In state) noexcept nogil:
        return INFINITY

    cdef double landmark(self, In state) noexcept nogil:
        return state[DERIVED]

    cdef double closed_log_tail(self, In state, double z) noexcept nogil:
        if z <= state[DERIVED]:
            return NAN
        return log1p(-state[SHAPES]) - state[DERIVED + 2] * log(log(z) / state[DERIVED + 1])
