"""Random numbers for the searches and samplers, from NumPy's bit generators and distributions."""

from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport (
    random_standard_exponential,
    random_standard_gamma,
    random_standard_normal,
    random_standard_normal_fill,
)


cdef double normal(bitgen_t* stream) noexcept nogil:
    return random_standard_normal(stream)


cdef void normals(bitgen_t* stream, double* out, Py_ssize_t n) noexcept nogil:
    random_standard_normal_fill(stream, n, out)


cdef double gamma(bitgen_t* stream, double shape) noexcept nogil:
    return random_standard_gamma(stream, shape)


cdef bint accepts(bitgen_t* stream, double log_ratio) noexcept nogil:
    return log_ratio > -random_standard_exponential(stream)


cdef Py_ssize_t choose(bitgen_t* stream, const double* weights, Py_ssize_t n) noexcept nogil:
    cdef double left = 0
    cdef Py_ssize_t i
    if n == 1:
        return 0
    for i in range(n):
        left += weights[i]
    left *= uniform(stream)
    for i in range(n - 1):
        left -= weights[i]
        if left < 0:
            return i
    return n - 1
