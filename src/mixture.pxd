from numpy.random cimport bitgen_t

from robust_ext._core.memory cimport Arena
from robust_ext._core.transport cimport MOST_BENDS, Transport

cdef enum:
    MOST_MODES = 32
    MOST_COMPONENTS = 40

cdef struct Component:
    Transport map
    double df  # of the multivariate t that z follows
    double weight


cdef class Mixture:
    cdef int size, fast, n_bends, count, block
    cdef Component components[MOST_COMPONENTS]
    cdef double defensive  # the share of each component that is a wide Cauchy
    cdef int n_tails
    cdef const double* tail_directions  # in theta, each of length `size`
    cdef const double* tail_df
    cdef Arena arena
    cdef double* points
    cdef double* terms
    cdef double* work
    cdef Py_ssize_t* labels

    # A new component, a copy of `original` if that is not null. Call `refresh` once its frame is set.
    cdef Component* add(self, const Component* original) except NULL nogil
    cdef int refresh(self, Component* component) except -1 nogil
    cdef void normalise(self) noexcept nogil
    cdef int pick(self, bitgen_t* stream) noexcept nogil

    cdef void draw(self, bitgen_t* stream, double* theta, Py_ssize_t m) noexcept nogil
    # `shares`, if not null, gets each point's probability of each component, (m, count).
    cdef void log_density(self, const double* theta, Py_ssize_t m, double* out, double* shares) noexcept nogil
    cdef double cost(self) noexcept nogil

    cdef void draw_block(self, bitgen_t* stream, double* theta, int m) noexcept nogil
    cdef void density_block(self, const double* theta, int m, double* out, double* shares) noexcept nogil


# The log constant of a standard multivariate t.
cdef double log_t_constant(double df, int size) noexcept nogil


cdef inline int map_size(int size) noexcept nogil:
    """The doubles that define a component's map, in one run from its centre. `refresh` derives the rest."""
    return size * (2 + MOST_BENDS + size)
