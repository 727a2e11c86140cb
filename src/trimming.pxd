from robust_ext._core.memory cimport Arena
from robust_ext._core.rows cimport Rows
from robust_ext._core.workers cimport Workers


cdef class Trimmer:
    # Each step takes a projection and changes it in place.
    cdef Rows rows
    cdef Workers workers
    cdef Arena arena
    cdef const double* typical  # a small but not unusual size of each column
    cdef double* z
    cdef double* distances
    cdef double* kept  # the weights of the next `refit`
    cdef double* scratch
    cdef double* gram
    cdef double* previous
    cdef double* sizes
    cdef double share, share_radius  # the share of the weight that `trim` keeps, and a normal's radius for it
    cdef double step_cost
    cdef double shrinkage  # the least ratio of a residual's size after the last `refit` to its size before
    cdef bint* exact  # per response: the last `refit` left nothing but rounding error

    cdef void cover(self, double fraction) noexcept nogil
    cdef void restart(self, double* projection) noexcept nogil
    cdef void keep_all(self) noexcept nogil
    cdef double keep_nearest(self, double share) noexcept nogil
    cdef void trim(self, double* projection) noexcept nogil
    cdef int refit(self, double* projection) except -1 nogil
    cdef int concentrate(self, double* projection, int steps, double* tightness) except -1 nogil
    cdef int reweight(self, double* projection) except -1 nogil
