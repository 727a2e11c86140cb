"""What the samplers share. All chains move in step, so that their proposals are scored in one block."""

from libc.math cimport INFINITY, NAN

from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Mixture
from robust_ext._core.modes cimport Modes
from robust_ext._core.randomness cimport stream_of
from robust_ext._core.selection cimport largest
from robust_ext._core.trace cimport Trace
from robust_ext._core.vecmath cimport vector_exp


cdef class Sampler:
    def __init__(self, Modes modes, Trace trace, bit_generator):
        self.modes, self.trace, self.target = modes, trace, modes.target
        self.chains, self.size, self.thin = trace.chains, self.target.size, 1
        self.stream = stream_of(bit_generator)
        self.mixture = Mixture(self.target.parameters)
        self.arena = Arena()
        self.theta = self.arena.doubles(self.chains * self.size)
        self.heights = self.arena.doubles(self.chains)
        self.pareto_k = NAN

    cdef int warm_up(self) except -1 nogil:
        raise NotImplementedError()

    cdef int advance(self, Py_ssize_t draws) except -1 nogil:
        raise NotImplementedError()

    cdef double length_for(self, double ess) noexcept nogil:
        return ess / self.chains

    cdef int check_cover(self) except -1 nogil:
        return 0

    cdef int find_evidence(self) except -1 nogil:
        raise NotImplementedError()

    cdef int propose(self, double* theta, double* heights, double* log_weights, Py_ssize_t m) except -1 nogil:
        cdef Py_ssize_t first = 0, count, i
        cdef double cost = self.mixture.cost()
        while first < m:
            count = min(m - first, self.mixture.block)
            self.mixture.draw(self.stream, theta + first * self.size, count)
            self.mixture.log_density(theta + first * self.size, count, log_weights + first, NULL)
            self.target.workers.poll(count * cost)
            first += count
        self.target.spent += m * cost
        self.target.evaluate(theta, m, heights, NULL)
        for i in range(m):
            log_weights[i] = heights[i] - log_weights[i] if log_weights[i] > -1e299 else -INFINITY
        return 0


cdef double relative_weights(const double* log_weights, double* out, Py_ssize_t m) noexcept nogil:
    cdef double top = max(log_weights[largest(log_weights, m)], -1e300)
    cdef Py_ssize_t i
    for i in range(m):
        out[i] = log_weights[i] - top
    vector_exp(out, out, m)
    return top
