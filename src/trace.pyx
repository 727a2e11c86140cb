"""The chains' history."""

from libc.math cimport INFINITY
from libc.stdlib cimport free

from robust_ext._core.diagnostics cimport Diagnosis, diagnose
from robust_ext._core.linalg cimport clip, copy
from robust_ext._core.memory cimport Arena, grow
from robust_ext._core.target cimport Target


cdef class Trace:
    def __init__(self, Target target, int chains):
        self.target, self.chains, self.arena = target, chains, Arena()
        self.diagnoses = <Diagnosis*>self.arena.take(target.size * sizeof(Diagnosis))
        self.work = self.arena.doubles(target.size + target.parameters.work_size)

    def __dealloc__(self):
        free(self.theta)
        free(self.heights)
        free(self.draws)

    cdef int reserve(self, Py_ssize_t length) except -1 nogil:
        if length > self.room:
            grow(&self.theta, length * self.chains * self.target.size)
            grow(&self.draws, length * self.chains * self.target.size)
            grow(&self.heights, length * self.chains)
            self.room = length
        return 0

    cdef void record(self, const double* theta, const double* heights) noexcept nogil:
        cdef Py_ssize_t size = self.chains * self.target.size
        copy(self.theta + self.length * size, theta, size)
        copy(self.heights + self.length * self.chains, heights, self.chains)
        self.length += 1

    cdef void halve(self) noexcept nogil:
        """Keep every second draw, the last among them."""
        cdef Py_ssize_t old = self.length, i
        self.length = 0
        for i in range(1 - old % 2, old, 2):
            self.record(self.theta + i * self.chains * self.target.size, self.heights + i * self.chains)

    cdef int examine(self) except -1 nogil:
        cdef int d = self.target.size, chain, j
        cdef Py_ssize_t i
        for i in range(self.length):
            for chain in range(self.chains):
                self.target.parameters.unpack(self.theta + (i * self.chains + chain) * d, self.work, NULL)
                self.target.parameters.report(
                    self.work, self.draws + (chain * self.length + i) * d, self.work + d
                )
            self.target.workers.poll(5 * self.chains * d)
        diagnose(self.draws, self.chains, self.length, d, self.diagnoses, self.target.workers)
        self.target.spent += 25.0 * self.length * self.chains * d
        self.least_ess, self.worst_r_hat = INFINITY, 1
        for j in range(d):
            self.least_ess = min(
                self.least_ess,
                clip(self.diagnoses[j].ess_bulk, 1, INFINITY),
                clip(self.diagnoses[j].ess_tail, 1, INFINITY),
            )
            self.worst_r_hat = max(self.worst_r_hat, -clip(-self.diagnoses[j].r_hat, -INFINITY, -1))
        return 0
