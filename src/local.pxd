from robust_ext._core.sampler cimport Sampler
from robust_ext._core.transport cimport Transport


cdef class Local(Sampler):
    # Set by each kernel.
    cdef double step_size, wanted_acceptance
    cdef bint assisted  # by an independence move at each step
    cdef double reach  # lengthens a trajectory; grows while the chains mix slowly

    cdef double time  # autocorrelation time, in recorded draws, at the end of the warm-up
    cdef double tuning_steps  # positive while the step size is being tuned
    cdef bint displaced  # a chain has moved, other than by the kernel
    cdef Py_ssize_t* origins  # each chain's component
    cdef Py_ssize_t* labels  # and its candidate's
    cdef double* log_proposals  # the mixture's density at each chain
    cdef double* shares  # and each component's share of it
    cdef double* z
    cdef double* log_jacobians
    cdef double* candidates
    cdef double* candidate_heights
    cdef double* candidate_proposals
    cdef double* candidate_shares
    cdef double* log_ratios  # each candidate's acceptance ratio, apart from the posterior's
    cdef bint* taken  # by the last move
    cdef bint* moved  # by the kernel's last move
    cdef double* work

    # The kernel. From `z`, `emerge` to the candidates, set their heights, and add its terms to `log_ratios`.
    cdef int move(self) except -1 nogil
    # Map each chain's `z` to its candidate, and write the log Jacobians.
    cdef void emerge(self) noexcept nogil
    cdef const Transport* map_of(self, int chain) noexcept nogil

    cdef int step(self) except -1 nogil
    cdef void immerse(self) noexcept nogil
    cdef void tune(self) noexcept nogil
    cdef int settle(self, bint labelled) noexcept nogil
    cdef int jump(self) except -1 nogil
    cdef int restart(self) except -1 nogil
    cdef int pull_lever(self) except -1 nogil
    cdef int scatter(self) except -1 nogil
