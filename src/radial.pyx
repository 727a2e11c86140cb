"""The distribution of the distance z, for any generator: tail probabilities and their inverse.

Both go through the log cumulative hazard, log(-log P(Z > z)), as a function of w = log z. It is nearly
straight for small z and for every kind of tail, so an absolute error in it is a relative one in
whichever probability is small. It is found by quadrature, and interpolated for long arrays.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_LN2, NAN, exp, fabs, floor, isfinite, isnan, log, log1p

from robust_ext._core.generator cimport log_sphere
from robust_ext._core.interpolant cimport Grid, interpolant
from robust_ext._core.vecmath cimport vector

cdef double FIRST_KNOT = -10, KNOT_STEP = 0.5
cdef double LOG_LARGEST = log(DBL_MAX) - 1e-12


cdef inline double log_add(double a, double b) noexcept nogil:
    vector.log_add_exp(&a, &b, &a, 1)
    return a


cdef inline double knot_at(int knot) noexcept nogil:
    return FIRST_KNOT + KNOT_STEP * knot


cdef inline int knot_before(double w) noexcept nogil:
    """-1 if w is not between two knots."""
    cdef double place = floor((w - FIRST_KNOT) / KNOT_STEP)
    return <int>place if 0 <= place < KNOTS - 1 else -1


cdef double exact_log_hazard(void* owner, const double* w) noexcept nogil:
    return (<Radial>owner).log_hazard(w[0])


cdef double exact_log_radius(void* owner, const double* log_hazard) noexcept nogil:
    return (<Radial>owner).solve(log_hazard[0], True)


@cython.final
cdef class Radial:
    cdef void hazard(self, const double* r, double* out, Py_ssize_t n, bint interpolate) noexcept nogil:
        cdef Py_ssize_t i
        vector.power(r, 1, 1, out, n)
        vector.log(out, out, n)
        if interpolate:
            self.hazards.along(out, out, n)
        else:
            for i in range(n):
                out[i] = self.log_hazard(out[i])
        vector.exp(out, out, n)

    cdef void radius(self, const double* tail, double* out, Py_ssize_t n, bint interpolate) noexcept nogil:
        cdef Py_ssize_t i
        vector.log(tail, out, n)
        vector.affine(out, -1, 0, out, n)
        vector.log(out, out, n)
        if interpolate:
            self.radii.along(out, out, n)
        else:
            for i in range(n):
                out[i] = self.solve(out[i], False)
        vector.exp(out, out, n)

    cdef double log_density(self, double w) noexcept nogil:
        """That of w itself."""
        cdef double value = exp(w)
        self.generator.log_density(self.state, &value, 1, &value, 1)
        return value + self.generator.dim * w + log_sphere(self.generator.dim)

    cdef double log_below(self, double w) noexcept nogil:
        cdef int knot = knot_before(w)
        if knot < 0:
            return self.generator.integral(self.state, 0, -INFINITY, w).log_value
        if isnan(self.below[knot]):  # threads may race here, but they store the same number
            self.below[knot] = self.generator.integral(self.state, 0, -INFINITY, knot_at(knot)).log_value
        return log_add(self.below[knot], self.generator.integral(self.state, 0, knot_at(knot), w).log_value)

    cdef double knot_above(self, int knot) noexcept nogil:
        if isnan(self.above[knot]):
            self.above[knot] = self.generator.integral(self.state, 0, knot_at(knot), INFINITY).log_value
        return self.above[knot]

    cdef double log_above(self, double w) noexcept nogil:
        cdef double density = self.log_density(w), z = exp(w), psi
        cdef int knot = knot_before(w)
        if -INFINITY < density < -1e8:
            self.generator.psi(self.state, &z, 1, &psi, 1)
            if z * psi > 1e7:  # too steep to integrate, and Laplace's method is exact to rounding
                return density - w - log(min(psi, DBL_MAX) - self.generator.dim / z)
        if knot < 0:
            return self.generator.integral(self.state, 0, w, INFINITY).log_value
        return log_add(
            self.knot_above(knot + 1), self.generator.integral(self.state, 0, w, knot_at(knot + 1)).log_value
        )

    cdef double log_hazard(self, double w) noexcept nogil:
        if not isfinite(w):
            return w
        cdef double log_tail = self.generator.closed_log_tail(self.state, exp(w)), log_mass, mass
        cdef int knot = knot_before(w)
        if log_tail < -1e-300:
            return log(-log_tail)
        if knot < 0 or self.knot_above(knot + 1) < -M_LN2:
            log_tail = self.log_above(w)
            if log_tail < -0.25:
                return log(-log_tail)
        log_mass = self.log_below(w)
        mass = exp(log_mass)
        return log(-log1p(-mass)) if mass > 1e-17 else log_mass

    cdef double solve(self, double log_hazard, bint interpolate) noexcept nogil:
        """Newton's method, kept inside the bracket that it has found so far."""
        if not isfinite(log_hazard):
            return log_hazard
        cdef double w = 0.5 * log(self.generator.dim) + min(log_hazard, 0) / self.generator.dim
        cdef double low = -INFINITY, high = INFINITY, value, step, reach
        cdef int _
        for _ in range(200):
            value = self.hazards.at(&w) if interpolate else self.log_hazard(w)
            if value >= log_hazard:
                high = w
            elif w < LOG_LARGEST:
                low = w
            else:
                return INFINITY
            # The slope is the difference of two huge logarithms once the hazard is huge.
            step = (log_hazard - value) * exp(value - exp(value) - self.log_density(w)) if value < 20 else NAN
            if fabs(log_hazard - value) < 1e-9 and fabs(step) < 1e-9 * (1 + fabs(w)):
                return w + step
            if high - low < 4e-16 * (1 + fabs(w)):
                break
            reach = 1 + fabs(w)
            if low < w + step < high and fabs(step) < reach:
                w += step
            else:
                w = min(max((low + high) / 2, w - reach), w + reach)
            w = min(w, LOG_LARGEST)
        return w


cdef Radial radial(Generator generator, const double* state, int reach):
    cdef Radial made = Radial.__new__(Radial)
    cdef Grid grid = Grid(dim=1, cells=4 * reach, width=0.5, splits=8, tolerance=1e-14 * (1 + generator.dim))
    cdef int knot
    made.generator, made.state = generator, state
    for knot in range(KNOTS):
        made.below[knot] = made.above[knot] = NAN
    made.hazards = interpolant(exact_log_hazard, <void*>made, grid)
    made.radii = interpolant(exact_log_radius, <void*>made, grid)
    return made
