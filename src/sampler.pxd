from numpy.random cimport bitgen_t

from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Mixture
from robust_ext._core.modes cimport Modes
from robust_ext._core.target cimport Target
from robust_ext._core.trace cimport Trace


cdef class Sampler:
    cdef Target target
    cdef Modes modes
    cdef Trace trace
    cdef Mixture mixture
    cdef Arena arena
    cdef bitgen_t* stream
    cdef int chains, size
    cdef Py_ssize_t thin  # steps to each recorded draw
    cdef double* theta  # (chain, size)
    cdef double* heights  # their log posteriors
    cdef double proposed, accepted
    cdef double log_evidence, log_evidence_error, pareto_k
    cdef bint uncovered  # the proposal misses part of the posterior, so the diagnostics cannot be trusted

    # Tune, and leave the chains in the posterior and the trace empty. False if this sampler looks hopeless.
    cdef int warm_up(self) except -1 nogil
    cdef int advance(self, Py_ssize_t draws) except -1 nogil
    # A guess at the draws a chain that give this ESS, which costs no diagnosis.
    cdef double length_for(self, double ess) noexcept nogil
    # Set `pareto_k` and `uncovered` from the run so far.
    cdef int check_cover(self) except -1 nogil
    cdef int find_evidence(self) except -1 nogil

    # Draw m points from the mixture, with their log posteriors and log importance weights.
    cdef int propose(self, double* theta, double* heights, double* log_weights, Py_ssize_t m) except -1 nogil


# Weights from their logs, the largest being 1. Returns the log of that largest.
cdef double relative_weights(const double* log_weights, double* out, Py_ssize_t m) noexcept nogil
