from robust_ext._core.climbing cimport Climber
from robust_ext._core.levers cimport Levers
from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport MOST_MODES, Mixture
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.starts cimport Starts
from robust_ext._core.target cimport Target


cdef class Modes:
    cdef Target target
    cdef Parameters parameters
    cdef Starts starts
    cdef Climber climber
    cdef Levers levers
    cdef Arena arena
    cdef Mixture found  # one component a mode, weighted by its Laplace mass once the search ends
    cdef double heights[MOST_MODES]  # log posteriors
    cdef double log_masses[MOST_MODES]
    cdef double* shifts  # from each summit to the middle of its mass
    cdef bint crowded  # there are more modes that matter than can be listed
    cdef bint unimodal
    cdef double* work

    # False if no start has a finite log posterior.
    cdef int search(self) except -1 nogil
    # Fill an empty mixture with the modes that matter.
    cdef int propose(self, Mixture mixture) except -1 nogil
    cdef int heaviest(self) noexcept nogil

    cdef int explore(self) except -1 nogil
    cdef int try_levers(self) except -1 nogil
    cdef int visit(self, double* theta) except -1 nogil
    cdef int same_hill(self, const double* theta) except -2 nogil
