"""The built-in generators. Each gives its log density and psi, and any closed forms that it has."""

from libc.math cimport INFINITY, M_PI, NAN, asinh, exp, fabs, lgamma, log, log1p, pow, sinh, sqrt

from robust_ext._core.generator cimport RUN, log_sphere
from robust_ext._core.shaped cimport CONSTANT, DERIVED, SHAPES, STATE_SIZE, Shaped
from robust_ext._core.special cimport kummer, log_beta_tail, log_gamma_ratio, saturation
from robust_ext._core.vecmath cimport vector

ctypedef const double* In
ctypedef double* Out

cdef double LOG_NORMAL = -0.5 * log(2 * M_PI)  # the normal's log constant, for each dimension


cdef inline void normal(In r, double factor, double constant, Out out, Py_ssize_t n) noexcept nogil:
    vector.power(r, factor, 2, out, n)
    vector.affine(out, -0.5, constant, out, n)


cdef class Normal(Shaped):
    def __init__(self, dim, shapes=()):
        self.log_concave, self.cost = True, 0.1
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        state[CONSTANT] = self.dim * LOG_NORMAL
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
        state[CONSTANT] = self.dim * LOG_NORMAL + log_gamma_ratio(state[SHAPES] / 2, self.dim / 2.0)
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
            state[CONSTANT] = self.dim * LOG_NORMAL + log_gamma_ratio(df / 2, half)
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
        state[CONSTANT] = self.dim * LOG_NORMAL + log1p(-state[SHAPES])
        state[DERIVED] = 1 / sqrt(state[SHAPES + 1])
        state[DERIVED + 1] = self.dim * (LOG_NORMAL + log(state[DERIVED])) + log(state[SHAPES])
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


cdef class Slash(Shaped):
    """exp(-u) M(1, s + 1, u), which becomes a power of u. Shapes: df. Derived: s, the z where it does."""

    def __init__(self, dim, shapes):
        self.cost = 1.8
        Shaped.__init__(self, dim, shapes)

    cdef bint prepare(self, Out state) noexcept nogil:
        cdef double s = state[SHAPES] + self.dim / 2.0
        state[DERIVED], state[DERIVED + 1] = s, sqrt(2 * saturation(s + 1))
        state[CONSTANT] = self.dim * LOG_NORMAL + log(state[SHAPES] / s)
        return True

    cdef void log_density(self, In state, In r, double factor, Out out, Py_ssize_t n) noexcept nogil:
        cdef double[RUN] u, core
        cdef Py_ssize_t i, j, m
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


cdef class RamsayNovick(Shaped):
    """eta = z**2 / 2 exp(-x) M(1, 2 / b + 1, x), at x = a z**b.

    Shapes: a, b. Derived: the limit, the z where eta stops growing (or the limit, if sooner).
    """

    cdef double limit  # 0 for the default

    def __init__(self, dim, shapes, limit=None):
        self.limit = limit or (50 if dim == 1 else 0)
        self.needs_costly, self.cost = True, 2.2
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
        wide[CONSTANT], wide[DERIVED] = self.dim * LOG_NORMAL, INFINITY
        for _ in range(60):
            log_tail = self.integral(wide, 0, log_tau, INFINITY).log_value
            step = (log_tail - log1p(-state[SHAPES])) * exp(log_tail - self.log_edge_density(log_tau))
            log_tau += step
            if fabs(step) < 1e-10:
                break
        return log_tau

    cdef double log_edge_density(self, double log_tau) noexcept nogil:
        """That of log z, under the normal."""
        return log_sphere(self.dim) + self.dim * (LOG_NORMAL + log_tau) - exp(2 * log_tau) / 2

    cdef void complete(self, Out state, double log_tau) noexcept nogil:
        state[CONSTANT] = self.dim * LOG_NORMAL if log_tau > 0 else NAN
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
