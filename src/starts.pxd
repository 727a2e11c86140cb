from robust_ext._core.memory cimport Arena
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.target cimport Target


cdef class Starts:
    cdef Target target
    cdef Parameters parameters
    cdef Arena arena
    cdef int count, n_firm  # the first `n_firm` are climbed whatever the cost
    cdef int n_narrow  # the last of those are repeats, to be tried at smaller scales
    cdef double* theta
    cdef double* promise  # how high each is; -inf once taken
    cdef double* nearest  # squared distance to the nearest place already seen
    cdef double* work

    cdef void add(self, const double* values, int variant) noexcept nogil
    cdef void vary(self, double* theta, int variant) noexcept nogil
    cdef int rank(self) except -1 nogil
    cdef int narrow(self, int place, double volume) except -1 nogil
    # The most promising start of those that are firm, or else at least `far` from what has been seen,
    # or else of all. -1 if none is left.
    cdef int best(self, bint firm, double far) noexcept nogil
    # Record a place as seen, with distances measured in the frame whose inverse is given.
    cdef void note(self, const double* theta, const double* inverse) noexcept nogil
