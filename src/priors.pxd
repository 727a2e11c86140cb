from robust_ext._core.memory cimport Arena

cdef enum Kind:
    FLAT, POWER, ELLIPTICAL, GAMMA, INVERSE_GAMMA, LOG_NORMAL

cdef struct Scalar:
    Kind kind
    double a, b, log_constant, low, high
    double typical, precision  # a central value, and a rough 1 / variance that is 0 if improper
    void* generator
    double* state
    int run  # how many priors from this one on share its generator


cdef class ScalarPriors:
    cdef readonly int size
    cdef bint flat  # the log density is 0 everywhere
    cdef Scalar* entries
    cdef Arena arena
    cdef object generators

    # The joint log density of x, which must lie in the supports. Its derivatives are written to
    # `slopes` if that is not null. `work` holds `size` doubles.
    cdef double log_density(self, const double* x, double* slopes, double* work) noexcept nogil
