from robust_ext._core.generator cimport Generator
from robust_ext._core.interpolant cimport Interpolant

cdef enum:
    KNOTS = 41


cdef class Radial:
    cdef Generator generator
    cdef const double* state
    cdef double[KNOTS] below, above  # log masses on either side of each knot; NaN until needed
    cdef Interpolant hazards, radii

    # Minus the log probability of a distance beyond |r|. `out` may be `r`.
    cdef void hazard(self, const double* r, double* out, Py_ssize_t n, bint interpolate) noexcept nogil
    # The distance that is exceeded with each probability. `out` may be `tail`.
    cdef void radius(self, const double* tail, double* out, Py_ssize_t n, bint interpolate) noexcept nogil

    cdef double log_density(self, double w) noexcept nogil
    cdef double log_below(self, double w) noexcept nogil
    cdef double log_above(self, double w) noexcept nogil
    cdef double knot_above(self, int knot) noexcept nogil
    cdef double log_hazard(self, double w) noexcept nogil
    cdef double solve(self, double log_hazard, bint interpolate) noexcept nogil


# The caller keeps `state` alive. Tables reach from -`reach` to `reach` in the logarithms.
cdef Radial radial(Generator generator, const double* state, int reach)
