from robust_ext._core.memory cimport Arena
from robust_ext._core.workers cimport Workers


cdef class Rows:
    # The data as [X | Y]: less offsets and `centre`, over relative scales, without weightless rows.
    # A *projection* is a (k, width) matrix that takes a row to its standardised residuals.
    cdef readonly Py_ssize_t n
    cdef readonly Py_ssize_t n_main  # the rows after these follow the contaminant
    cdef readonly int p, k, width
    cdef const double* data
    cdef const double* weights  # null if all are 1
    cdef double* centre  # per column; zero for the intercept, and for all if there is none
    cdef readonly double total  # of the weights
    cdef double log_jacobian  # of dividing by the relative scales
    cdef bint compressed
    cdef double absent  # the weight that compression took from the main rows, as if at residual 0
    cdef int chunks  # the runs of rows that threads share; fixed by the data, so sums repeat exactly
    cdef Arena arena
    cdef object owner

    cdef void set_size(self, Py_ssize_t n, Py_ssize_t n_main) noexcept nogil
    cdef Rows like(self, Py_ssize_t n, Py_ssize_t n_main)
    cdef Rows subset(self, const Py_ssize_t* chosen, Py_ssize_t count)

    # out[j, i] = projections[j] . row (first + i), for `m` projections; rows of `out` are `count` long.
    cdef void project(
        self, const double* projections, int m, Py_ssize_t first, int count, double* out
    ) noexcept nogil

    # The distances of one draw's (k, count) residuals: `z` itself, signed, if k is 1, else written to `out`.
    cdef const double* lengths(self, const double* z, Py_ssize_t count, double* out) noexcept nogil

    # Every row's residuals, (k, n), and unsigned distance under one projection. NaN becomes infinite.
    cdef void measure(self, const double* projection, double* z, double* distances) noexcept nogil

    # The upper triangle of the weighted Gram matrix, with the (k, n) `z` for Y if it is not null.
    cdef int gram(self, const double* weights, const double* z, double* out, Workers workers) except -1 nogil

    # Turn the (k, p) coefficients of the centred data into the user's (sign 1), or back (sign -1).
    # `out` may be `coefficients`.
    cdef void uncentre(self, const double* coefficients, double* out, double sign) noexcept nogil


cdef inline Py_ssize_t chunk_start(Rows rows, Py_ssize_t chunk) noexcept nogil:
    return rows.n * chunk // rows.chunks


cdef inline double weight_of(Rows rows, Py_ssize_t i) noexcept nogil:
    return rows.weights[i] if rows.weights else 1
