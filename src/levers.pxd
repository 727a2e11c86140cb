from robust_ext._core.climbing cimport Climber
from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Component, Mixture
from robust_ext._core.target cimport Target

cdef enum:
    PARTNERS = 3


cdef class Levers:
    cdef Target target
    cdef Arena arena
    cdef int count, room
    cdef Py_ssize_t* rows
    cdef double* directions  # per lever: the change of coefficients that adds 1 to its fit, at least cost
    cdef Py_ssize_t* partners  # per lever: other levers that its direction moves about as much
    cdef Py_ssize_t* n_partners
    cdef Py_ssize_t* disputed  # whether the lever or a partner is rejected
    cdef bint any_disputed
    cdef double* values
    cdef double* work

    # At the point where the climber's frame was last set.
    cdef int find(self, Climber climber) except -1 nogil
    # Give the mixture the directions in which the posterior around `mode` has heavy tails.
    cdef int find_tails(self, const Component* mode, Mixture mixture) except -1 nogil

    # A lever's k residuals, not standardised.
    cdef void residuals(self, const double* values, int lever, double* out) noexcept nogil
    # Add `change`, one number a response, to its fit.
    cdef void pull(self, double* values, int lever, const double* change) noexcept nogil
    # How much that moves another lever's fit.
    cdef double coupling(self, int lever, int other) noexcept nogil
