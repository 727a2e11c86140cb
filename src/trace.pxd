from robust_ext._core.diagnostics cimport Diagnosis
from robust_ext._core.memory cimport Arena
from robust_ext._core.target cimport Target


cdef class Trace:
    cdef Target target
    cdef Arena arena
    cdef int chains
    cdef Py_ssize_t length, room
    cdef double* theta  # (draw, chain, size)
    cdef double* heights  # (draw, chain): log posteriors
    cdef double* draws  # (chain, draw, size), as of the last `examine`
    cdef Diagnosis* diagnoses
    cdef double least_ess, worst_r_hat
    cdef double* work

    cdef int reserve(self, Py_ssize_t length) except -1 nogil
    cdef void record(self, const double* theta, const double* heights) noexcept nogil
    cdef void halve(self) noexcept nogil
    cdef int examine(self) except -1 nogil
