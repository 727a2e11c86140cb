from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Mixture
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.rows cimport Rows
from robust_ext._core.target cimport Target

cdef enum Outcome:
    FAILED, SUMMIT, KNOWN, STALE


cdef class Climber:
    cdef Target target
    cdef Parameters parameters
    cdef Rows rows
    cdef Arena arena
    cdef int size
    cdef bint informative
    cdef bint holding_shapes
    cdef double* frame  # upper, with frame frame' about the posterior covariance here
    cdef double* prior_precision
    cdef double* tilt  # per response: the power of its scale that the other coordinates' volume adds
    cdef double free_share  # of the coefficients, that the data set and not the prior
    cdef double height  # the log posterior where the last climb ended

    # Where the frame was last set: the rows' residuals, distances and weights, and their Gram matrix.
    cdef double* z
    cdef double* distances
    cdef double* weights
    cdef double* gram
    cdef double central_weight

    cdef double* values  # then the slopes
    cdef double* work
    cdef double* matrix
    cdef double* history
    cdef double* probes

    # Climb in place. KNOWN means it is heading for a mode in `known`, whose log posteriors are `heights`.
    cdef int climb(self, double* theta, Mixture known, const double* heights) except -1 nogil
    cdef int set_frame(self, const double* theta) except -1 nogil
    # What the climb adds to the log posterior. Its derivatives are added to `gradient`, if not null.
    cdef double lift(self, const double* theta, double* gradient) noexcept nogil

    # Of the rows, where the frame was last set.
    cdef double rejected_share(self) noexcept nogil

    cdef int weigh_rows(self, const double* values) except -1 nogil
    cdef int ascend(self, double* theta, Mixture known, const double* heights) except -1 nogil
    cdef int probe(self, const double* theta, double* value, double* gradient) except -1 nogil
    cdef bint in_basin(
        self, const double* theta, double value, Mixture known, const double* heights
    ) noexcept nogil
