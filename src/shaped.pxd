from libc.math cimport M_PI, log

from robust_ext._core.generator cimport Generator
from robust_ext._core.interpolant cimport Interpolant
from robust_ext._core.vecmath cimport vector

ctypedef const double* In
ctypedef double* Out

# A state holds the log constant, then the shapes (fixed and learned), then what `prepare` derives.
cdef enum:
    CONSTANT = 0
    SHAPES = 1
    MOST_SHAPES = 2
    DERIVED = 3
    STATE_SIZE = 8


cdef class Shaped(Generator):
    cdef double[STATE_SIZE] fixed
    cdef double[MOST_SHAPES] low, high
    cdef int[MOST_SHAPES] learned  # the place of each learned shape in a state
    cdef bint needs_costly  # whether a state is complete only after `costly` and `complete`
    cdef Interpolant costly_table, variance_table

    # Derive what is cheap from the shapes. False if they do not go together.
    cdef bint prepare(self, double* state) noexcept nogil
    # One number that is too slow to find for every draw; by default the log constant, by quadrature.
    cdef double costly(self, const double* state) noexcept nogil
    cdef void complete(self, double* state, double costly) noexcept nogil
    # With two learned shapes, moves the tables' first coordinate (or moves it `back`) by a map that may
    # depend on the second shape. A ridge that runs along an axis takes far fewer patches.
    cdef double straighten(self, const double* state, double coordinate, bint back) noexcept nogil

    cdef double look_up(self, Interpolant table, const double* state) noexcept nogil
    cdef bint prepare_at(self, const double* point, double* state) noexcept nogil


cdef inline double normal_constant(int dim) noexcept nogil:
    return -0.5 * log(2 * M_PI) * dim


cdef inline void normal(In r, double factor, double constant, Out out, Py_ssize_t n) noexcept nogil:
    vector.power(r, factor, 2, out, n)
    vector.affine(out, -0.5, constant, out, n)
