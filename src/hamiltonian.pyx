"""Hamiltonian proposals (Duane et al., 1987; Neal, 2011), with every chain's gradient from one product."""

from libc.math cimport M_PI_2, ceil

from robust_ext._core.linalg cimport add_scaled, clip, copy, dot
from robust_ext._core.local cimport Local
from robust_ext._core.randomness cimport normals, uniform
from robust_ext._core.transport cimport pull_gradient

cdef double MOST_STEPS = 100


cdef class Hamiltonian(Local):
    cdef double* momenta
    cdef double* gradients  # at each chain, in theta
    cdef double* candidate_gradients

    def __init__(self, modes, trace, bit_generator):
        Local.__init__(self, modes, trace, bit_generator)
        self.momenta = self.arena.doubles(self.chains * self.size)
        self.gradients = self.arena.doubles(self.chains * self.size)
        self.candidate_gradients = self.arena.doubles(self.chains * self.size)
        self.step_size, self.wanted_acceptance = self.size ** -0.25, 0.8
        self.assisted = self.size < 100  # beyond that, a fresh draw is seldom accepted

    cdef int move(self) except -1 nogil:
        cdef int d = self.size, total = self.chains * d, chain, step
        if self.displaced:
            self.target.evaluate(self.theta, self.chains, NULL, self.gradients)
        else:
            for chain in range(self.chains):
                if self.moved[chain]:
                    copy(self.gradients + chain * d, self.candidate_gradients + chain * d, d)
        # A quarter turn of a standard normal forgets the start. A rare short step enters stiff corners.
        cdef double duration = M_PI_2 * self.reach * (0.7 + 0.6 * uniform(self.stream))
        cdef double size = self.step_size * (0.3 if uniform(self.stream) < 0.05 else 1)
        cdef int steps = <int>clip(ceil(duration / size - 0.3), 1, MOST_STEPS)
        size = min(duration / steps, 1.3 * size)

        normals(self.stream, self.momenta, total)
        self.add_energy(1)
        self.kick(self.gradients, 0.5 * size)
        for step in range(1, steps + 1):
            add_scaled(self.z, size, self.momenta, total)
            self.emerge()
            self.target.evaluate(
                self.candidates, self.chains, self.candidate_heights if step == steps else NULL,
                self.candidate_gradients,
            )
            self.kick(self.candidate_gradients, 0.5 * size if step == steps else size)
        self.add_energy(-1)
        return 0

    cdef void kick(self, const double* gradients, double size) noexcept nogil:
        cdef int d = self.size, chain
        for chain in range(self.chains):
            copy(self.work, gradients + chain * d, d)
            pull_gradient(self.map_of(chain), self.z + chain * d, self.work, self.work + d)
            add_scaled(self.momenta + chain * d, size, self.work, d)

    cdef void add_energy(self, double sign) noexcept nogil:
        cdef int d = self.size, chain
        for chain in range(self.chains):
            self.log_ratios[chain] += 0.5 * sign * dot(self.momenta + chain * d, self.momenta + chain * d, d)
