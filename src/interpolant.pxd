# The function to stand in for, at a point of one or two coordinates. NaN where it is undefined.
ctypedef double (*Exact)(void* context, const double* point) noexcept nogil

cdef struct Grid:
    int dim  # 1 or 2
    int cells  # along each axis, centred on 0; beyond them the exact function answers
    double width  # of a cell
    int splits  # how often a cell may be halved before the exact function answers in it
    double tolerance  # relative to the larger of 1 and the values


cdef class Interpolant:
    cdef Exact exact
    cdef void* context
    cdef Grid grid
    cdef void** roots

    cdef double at(self, const double* point) noexcept nogil
    # At n points of one coordinate. `out` may be `x`.
    cdef void along(self, const double* x, double* out, Py_ssize_t n) noexcept nogil


# The caller keeps `context` alive.
cdef Interpolant interpolant(Exact exact, void* context, Grid grid)
