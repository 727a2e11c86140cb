from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy.random cimport bitgen_t

cdef double normal(bitgen_t* stream) noexcept nogil
cdef void normals(bitgen_t* stream, double* out, Py_ssize_t n) noexcept nogil
cdef double gamma(bitgen_t* stream, double shape) noexcept nogil

# The Metropolis-Hastings test. False for NaN.
cdef bint accepts(bitgen_t* stream, double log_ratio) noexcept nogil

# An index drawn in proportion to the n weights.
cdef Py_ssize_t choose(bitgen_t* stream, const double* weights, Py_ssize_t n) noexcept nogil


cdef inline bitgen_t* stream_of(bit_generator) except NULL:
    """The caller keeps the bit generator alive, and to itself."""
    return <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef inline double uniform(bitgen_t* stream) noexcept nogil:
    return stream.next_double(stream.state)


cdef inline Py_ssize_t below(bitgen_t* stream, Py_ssize_t n) noexcept nogil:
    return <Py_ssize_t>(uniform(stream) * n)
