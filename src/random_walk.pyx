"""The random-walk Metropolis-Hastings of Passarin (2004), scaled as in Roberts, Gelman and Gilks (1997)."""

from libc.math cimport sqrt

from robust_ext._core.local cimport Local
from robust_ext._core.randomness cimport normal


cdef class RandomWalk(Local):
    def __init__(self, modes, trace, bit_generator):
        Local.__init__(self, modes, trace, bit_generator)
        self.step_size, self.wanted_acceptance = 2.38 / sqrt(self.size), 0.234 + 0.2 / self.size
        self.thin = 2 * self.size  # about the steps that it takes to cross the posterior

    cdef int move(self) except -1 nogil:
        cdef int i
        for i in range(self.chains * self.size):
            self.z[i] += self.step_size * normal(self.stream)
        self.emerge()
        self.target.evaluate(self.candidates, self.chains, self.candidate_heights, NULL)
        return 0
