"""Independence Metropolis-Hastings (Tierney, 1994).

Proposals do not depend on the state, so they are drawn and scored in large blocks. The same importance
weights tune the proposal, test whether it covers the posterior, and give the evidence.
"""

from libc.math cimport log, sqrt
from libc.stdlib cimport free

from robust_ext._core.adaptation cimport adapt, cover
from robust_ext._core.linalg cimport clip, copy, dot
from robust_ext._core.memory cimport grow
from robust_ext._core.pareto cimport pareto_fit
from robust_ext._core.randomness cimport accepts, choose
from robust_ext._core.sampler cimport Sampler, relative_weights
from robust_ext._core.selection cimport largest

cdef enum:
    ROUNDS = 7
    MOST_KEPT = 1 << 22  # importance weights

cdef double HOPELESS = 0.04  # importance efficiency
cdef double HARMLESS_PEAK = 25  # weights that stay under this many times their mean need no tail test


cdef class Independence(Sampler):
    cdef double* points
    cdef double* point_heights
    cdef double* weights
    cdef double* log_weights  # of every proposal since the warm-up
    cdef Py_ssize_t n_weights, block
    cdef double* current  # per chain: its log weight
    cdef double* held  # per chain: the draws in a row that it has recorded
    cdef double repeats  # the sum of the squares of those runs
    cdef double efficiency, peak

    def __init__(self, modes, trace, bit_generator):
        Sampler.__init__(self, modes, trace, bit_generator)
        self.current, self.held = self.arena.doubles(self.chains), self.arena.doubles(self.chains)
        self.block = max(1, max(256, self.target.capacity) // self.chains) * self.chains

    def __dealloc__(self):
        free(self.points)
        free(self.point_heights)
        free(self.weights)
        free(self.log_weights)

    cdef int make_room(self, Py_ssize_t m) except -1 nogil:
        grow(&self.points, m * self.size)
        grow(&self.point_heights, m)
        return 0

    cdef double weigh(self) except? -1 nogil:
        """Set `weights`, `efficiency` and `peak` from the log weights, and return the log of their mean."""
        cdef Py_ssize_t m = self.n_weights, i
        cdef double total = 0
        grow(&self.weights, m)
        cdef double top = relative_weights(self.log_weights, self.weights, m)
        for i in range(m):
            total += self.weights[i]
        self.efficiency = clip(total * total / (m * dot(self.weights, self.weights, m)), 0, 1)
        self.peak = m / total
        return top + log(total / m)

    cdef int warm_up(self) except -1 nogil:
        cdef int d = self.size, turn, chain
        cdef Py_ssize_t m, i
        cdef double before = 0, cap
        self.modes.propose(self.mixture)
        m = (192 if self.target.draw_cost > 2000 else 384) + 100 * (self.mixture.count - 1)
        for turn in range(ROUNDS + 1):
            self.make_room(m)
            grow(&self.log_weights, m)
            self.n_weights = m
            self.propose(self.points, self.point_heights, self.log_weights, m)
            self.weigh()
            if self.efficiency == 0 or turn == ROUNDS or self.good_enough(turn, before):
                break
            before = self.efficiency
            i = largest(self.weights, m)
            if turn > 0 and d <= 12:
                cover(self.mixture, self.points + i * d, clip(3 * self.peak / m, 0.1, 0.3), 1)
            cap = sqrt(m) / self.peak  # truncated, as in Ionides (2008)
            for i in range(m):
                self.weights[i] = min(self.weights[i], cap)
            adapt(self.mixture, self.points, self.weights, m, 1)
            m = min(400 + 30 * d + d * d // 2, 4000) + 150 * (self.mixture.count - 1)

        for chain in range(self.chains):
            i = choose(self.stream, self.weights, m)
            copy(self.theta + chain * d, self.points + i * d, d)
            self.heights[chain], self.current[chain] = self.point_heights[i], self.log_weights[i]
        # Diagnosing a repeat costs more than a cheap proposal, and says nothing.
        cdef double price = (self.target.draw_cost + self.mixture.cost()) / (30 * d)
        self.thin = <Py_ssize_t>clip((1.6 if price < 3 else 0.8) / self.efficiency - 0.4, 1, 50)
        self.n_weights = self.trace.length = 0
        self.make_room(self.block)
        return self.efficiency > HOPELESS and not self.modes.crowded

    cdef bint good_enough(self, int turn, double before) noexcept nogil:
        """Whether more tuning would cost more than it saves."""
        if turn == 0:
            return self.efficiency > 0.85 and self.mixture.count == 1
        if self.efficiency > 0.6 and self.peak < 0.6 * HARMLESS_PEAK:
            return True
        return self.size > 12 and self.efficiency < 1.2 * before + 0.01

    cdef int advance(self, Py_ssize_t draws) except -1 nogil:
        cdef int d = self.size, chain
        cdef Py_ssize_t left = draws * self.thin, steps, step, i
        self.trace.reserve(self.trace.length + draws)
        grow(&self.log_weights, min(self.n_weights + left * self.chains, MOST_KEPT) + self.block)
        cdef double* log_weights
        while left > 0:
            steps = min(left, self.block // self.chains)
            log_weights = self.log_weights + self.n_weights
            self.propose(self.points, self.point_heights, log_weights, steps * self.chains)
            if self.n_weights + steps * self.chains <= MOST_KEPT:
                self.n_weights += steps * self.chains
            for step in range(steps):
                for chain in range(self.chains):
                    i = step * self.chains + chain
                    if accepts(self.stream, log_weights[i] - self.current[chain]):
                        copy(self.theta + chain * d, self.points + i * d, d)
                        self.heights[chain], self.current[chain] = self.point_heights[i], log_weights[i]
                        self.accepted += 1
                        self.held[chain] = 0
                left -= 1
                if left % self.thin == 0:
                    self.trace.record(self.theta, self.heights)
                    for chain in range(self.chains):
                        self.repeats += 2 * self.held[chain] + 1
                        self.held[chain] += 1
            self.proposed += steps * self.chains
        return 0

    cdef double length_for(self, double ess) noexcept nogil:
        """Distinct states are nearly independent, so the runs of repeats give the ESS. The tails stick more."""
        cdef double time = self.repeats / (self.trace.length * self.chains) if self.trace.length else 1
        cdef double margin = 1 + sqrt(log(2 * self.size) * 14 / ess)  # for the least of many noisy estimates
        return ess * margin * (1 + 1.25 * (time - 1)) / self.chains

    cdef int check_cover(self) except -1 nogil:
        self.weigh()
        pareto_fit(self.log_weights, self.n_weights, 1, False, &self.pareto_k)
        self.uncovered = not (self.peak < HARMLESS_PEAK or self.pareto_k < 0.7)
        return 0

    cdef int find_evidence(self) except -1 nogil:
        self.log_evidence = self.weigh()
        self.log_evidence_error = sqrt((1 / self.efficiency - 1) / self.n_weights)
        return 0
