"""Row-major wrappers of the BLAS and LAPACK routines that the core uses.

Fortran sees each matrix transposed, so operands swap sides and "upper" is passed as "L".
"""

from libc.math cimport isfinite, log
from libc.stdlib cimport free
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk, dtrmm, dtrmv
from scipy.linalg.cython_lapack cimport dgeqrf, dpotrf, dsyevd, dtrtri

from robust_ext._core.memory cimport allocate

cdef double ONE = 1
cdef int STRIDE = 1


cdef inline char* flag(bint transpose) noexcept nogil:
    return <char*>b"T" if transpose else <char*>b"N"


cdef void multiply(
    bint transpose_a, bint transpose_b, int m, int n, int inner,
    const double* a, int lda, const double* b, int ldb, double keep, double* c, int ldc,
) noexcept nogil:
    if m == 1 and not transpose_a:  # dgemm would first copy all of B
        dgemv(
            flag(transpose_b), &inner if transpose_b else &n, &n if transpose_b else &inner,
            &ONE, <double*>b, &ldb, <double*>a, &STRIDE, &keep, c, &STRIDE,
        )
    else:
        dgemm(
            flag(transpose_b), flag(transpose_a), &n, &m, &inner,
            &ONE, <double*>b, &ldb, <double*>a, &lda, &keep, c, &ldc,
        )


cdef void times_upper(double* z, int m, int d, const double* u, bint transpose) noexcept nogil:
    cdef int _, i, j
    if m * <double>d * d <= 512:  # cheaper than the call
        for _ in range(m):
            if transpose:
                for i in range(d):
                    z[i] = dot(u + i * d + i, z + i, d - i)
            else:
                for i in range(d - 1, -1, -1):
                    for j in range(i + 1, d):
                        z[j] += z[i] * u[i * d + j]
                    z[i] *= u[i * d + i]
            z += d
    elif m == 1:
        dtrmv("L", flag(transpose), "N", &d, <double*>u, &d, z, &STRIDE)
    else:
        dtrmm("L", "L", flag(transpose), "N", &d, &m, &ONE, <double*>u, &d, z, &d)


cdef void add_gram(const double* a, int m, int d, double* g) noexcept nogil:
    dsyrk("L", "N", &d, &m, &ONE, <double*>a, &d, &ONE, g, &d)


cdef bint cholesky(double* g, int d) noexcept nogil:
    cdef int info = 0, i
    if d > 0:
        dpotrf("L", &d, g, &d, &info)
    for i in range(d):
        fill(g + i * d, 0, i)
        if not isfinite(g[i * d + i]):
            return False
    return info == 0


cdef bint reverse_cholesky(double* g, int d) noexcept nogil:
    reflect(g, d)
    cdef bint positive = cholesky(g, d)
    reflect(g, d)
    return positive


cdef void reflect(double* a, int d) noexcept nogil:
    """Mirror in the anti-diagonal, which reverses the variables and keeps a triangle upper."""
    cdef int i, j, other
    for i in range(d):
        for j in range(d - 1 - i):
            other = (d - 1 - j) * d + d - 1 - i
            a[i * d + j], a[other] = a[other], a[i * d + j]


cdef void invert_upper(double* u, int d) noexcept nogil:
    cdef int info
    if d == 1:
        u[0] = 1 / u[0]
    elif d > 1:
        dtrtri("L", "N", &d, u, &d, &info)


cdef double log_determinant(const double* u, int d) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(d):
        total += log(u[i * d + i])
    return total


cdef int eigen(double* a, int d, double* values) except -1 nogil:
    cdef int size = 1 + 6 * d + 2 * d * d, integers = 3 + 5 * d, info
    cdef double* work = allocate(size + integers)
    dsyevd("V", "L", &d, a, &d, values, work, &size, <int*>(work + size), &integers, &info)
    free(work)
    return info == 0


cdef int absorb_rows(double* r, int d, const double* rows, int m) except -1 nogil:
    cdef int height = d + m, size = 64 * d, info, i, j
    cdef double* stack = allocate(<Py_ssize_t>height * d + d + size)
    cdef double* reflectors = stack + <Py_ssize_t>height * d
    for j in range(d):
        for i in range(d):
            stack[j * height + i] = r[i * d + j]
        for i in range(m):
            stack[j * height + d + i] = rows[i * d + j]
    dgeqrf(&height, &d, stack, &height, reflectors, reflectors + d, &size, &info)
    for i in range(d):
        for j in range(i, d):
            r[i * d + j] = stack[j * height + i]
    free(stack)
    return 0
