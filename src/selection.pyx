"""Order statistics."""

from libc.stdlib cimport qsort


cdef double select(double* values, double* weights, Py_ssize_t n, double weight) noexcept nogil:
    cdef Py_ssize_t below, through
    cdef double pivot, a, b, c, lighter
    while True:
        a, b, c = values[n // 4], values[n // 2], values[3 * n // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below = partition(values, weights, n, pivot, False)
        lighter = total(weights, below)
        if lighter >= weight and below > 0:
            n = below
            continue
        through = below + partition(
            values + below, weights + below if weights else NULL, n - below, pivot, True
        )
        weight -= total(weights, through)
        if not weight > 0 or through == n or through == 0:
            return pivot
        values += through
        n -= through
        if weights:
            weights += through


cdef inline Py_ssize_t partition(
    double* values, double* weights, Py_ssize_t n, double pivot, bint inclusive
) noexcept nogil:
    """Move the values below the pivot to the front, with no branch on them, and count them."""
    cdef Py_ssize_t i, front = 0
    cdef double value
    for i in range(n):
        value = values[i]
        values[i], values[front] = values[front], value
        if weights:
            weights[i], weights[front] = weights[front], weights[i]
        front += value <= pivot if inclusive else value < pivot
    return front


cdef inline double total(const double* weights, Py_ssize_t n) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t i
    if weights == NULL:
        return n
    for i in range(n):
        result += weights[i]
    return result


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef double x = (<const double*>a)[0], y = (<const double*>b)[0]
    return (x > y) - (x < y)


cdef void sort(double* values, Py_ssize_t n) noexcept nogil:
    qsort(values, n, sizeof(double), compare)


cdef Py_ssize_t largest(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(1, n):
        if values[i] > values[best]:
            best = i
    return best
