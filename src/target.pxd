from robust_ext._core.generator cimport Generator
from robust_ext._core.memory cimport Arena
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.rows cimport Rows
from robust_ext._core.workers cimport Workers


cdef class Target:
    # Holds working memory, so it is for one thread at a time.
    cdef readonly Rows rows
    cdef readonly Parameters parameters
    cdef readonly Generator generator, contaminant
    cdef readonly Workers workers
    cdef readonly int size
    cdef double spent  # rough nanoseconds so far: a clock that repeats exactly
    cdef double log_constant  # left out of `evaluate`
    cdef double draw_cost  # rough nanoseconds for each point of a large block
    cdef Py_ssize_t last_varying  # the main rows from here on are in `log_constant`
    cdef double* contaminant_state
    cdef Arena arena

    # The block in hand.
    cdef int capacity, gradient_capacity, count, tile_draws, tile_rows, states_per_draw
    cdef bint wants_value, wants_gradient
    cdef double* values
    cdef double* slopes
    cdef double* projections
    cdef double* states
    cdef double* log_roots
    cdef double* partial  # per point: the log prior and Jacobian
    cdef double* sums  # per chunk and point
    cdef double* pulls  # per chunk and point: the gradient in the projection
    cdef double* shape_pulls  # and in the shapes
    cdef double* tiles  # per worker
    cdef double* work

    # The log posterior of m points theta, and its gradient; either output may be null. Never NaN.
    cdef int evaluate(self, const double* theta, Py_ssize_t m, double* out, double* gradient) except -1 nogil

    cdef void prepare(self, const double* theta, int i, double* gradient) noexcept nogil
    cdef void sweep(self, int first_draw, int chunk, int worker) noexcept nogil
    cdef double finish(self, const double* theta, int i, double* gradient) noexcept nogil
