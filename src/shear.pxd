from robust_ext._core.generator cimport Generator
from robust_ext._core.memory cimport Arena

cdef enum:
    MOST_SHAPES = 2


cdef class Shear:
    cdef int n_shapes
    cdef double first[MOST_SHAPES]  # theta at the first node
    cdef double* log_scales
    cdef double* log_widths  # of the family at scale 1, by its height at the centre
    cdef Arena arena

    # The residual distances, gathered into narrow bins.
    cdef int n_bins
    cdef double* distances
    cdef double* counts
    cdef double* work

    cdef void tally(self, const double* distances, const double* weights, Py_ssize_t n) noexcept nogil
    # Move `log_scale` to the best for those distances. `volume` is the power of it that the density loses.
    cdef double best_log_scale(
        self, Generator generator, const double* state, double volume, double log_scale
    ) noexcept nogil
    cdef int nodes(self) noexcept nogil
    cdef void place(self, int node, double* shapes) noexcept nogil

    # Either table at these shapes, in theta; and if `slopes` is not null its derivatives.
    cdef double at(self, const double* table, const double* shapes, double* slopes) noexcept nogil
