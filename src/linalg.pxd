# Every matrix is row-major. "Upper" matrices are square, with zeros below the diagonal.

# C = op(A) op(B) + keep * C, with C of m rows and n columns and `inner` terms in each sum.
cdef void multiply(
    bint transpose_a, bint transpose_b, int m, int n, int inner,
    const double* a, int lda, const double* b, int ldb, double keep, double* c, int ldc,
) noexcept nogil

# Z = Z U, or Z U' if `transpose`, for m rows of length d.
cdef void times_upper(double* z, int m, int d, const double* u, bint transpose) noexcept nogil

# The upper triangle of G gains A'A, for m rows of length d.
cdef void add_gram(const double* a, int m, int d, double* g) noexcept nogil

# Replace G, read from its upper triangle, by the upper R with R'R = G. False if there is none.
cdef bint cholesky(double* g, int d) noexcept nogil

# Replace G, read from its upper triangle, by the upper U with U U' = G. False if there is none.
cdef bint reverse_cholesky(double* g, int d) noexcept nogil

cdef void invert_upper(double* u, int d) noexcept nogil
cdef double log_determinant(const double* u, int d) noexcept nogil

# Replace the symmetric A by its eigenvectors, one a row. False if it fails.
cdef int eigen(double* a, int d, double* values) except -1 nogil

# Replace the upper R by the triangular factor of R stacked on m more rows.
cdef int absorb_rows(double* r, int d, const double* rows, int m) except -1 nogil


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double first = 0, second = 0, third = 0, fourth = 0  # four sums do not wait for each other
    cdef Py_ssize_t i, whole = n - n % 4
    for i in range(0, whole, 4):
        first += a[i] * b[i]
        second += a[i + 1] * b[i + 1]
        third += a[i + 2] * b[i + 2]
        fourth += a[i + 3] * b[i + 3]
    for i in range(whole, n):
        first += a[i] * b[i]
    return (first + second) + (third + fourth)


cdef inline void add_scaled(double* y, double factor, const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += factor * x[i]


cdef inline void scale(double* x, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] *= factor


cdef inline void fill(double* x, double value, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = value


cdef inline void copy(double* to, const double* source, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        to[i] = source[i]


cdef inline double clip(double x, double low, double high) noexcept nogil:
    """NaN gives `low`."""
    return high if x > high else x if x > low else low
