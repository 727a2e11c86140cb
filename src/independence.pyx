"""Independence Metropolis-Hastings (Tierney, 1994).

Proposals do not depend on the state, so they are drawn and scored in large blocks. The same importance
weights tune the proposal, test whether it covers the posterior, and give the evidence.
"""

from libc.math cimport INFINITY, expm1, log, sqrt
from libc.stdlib cimport free

from robust_ext._core.adaptation cimport adapt, cover
from robust_ext._core.linalg cimport clip, copy, dot, fill, scale
from robust_ext._core.memory cimport grow
from robust_ext._core.mixture cimport Component
from robust_ext._core.pareto cimport pareto_fit
from robust_ext._core.randomness cimport accepts, choose
from robust_ext._core.sampler cimport Sampler, relative_weights
from robust_ext._core.selection cimport largest
from robust_ext._core.transport cimport Transport

cdef enum:
    ROUNDS = 7
    MOST_KEPT = 1 << 22  # importance weights

cdef double LOOSE_SHAPE = 0.4  # its sd in theta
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
    cdef double* worst  # the point that the proposal covers least
    cdef double worst_weight
    cdef int attempts

    def __init__(self, modes, trace, bit_generator):
        Sampler.__init__(self, modes, trace, bit_generator)
        self.current, self.held = self.arena.doubles(self.chains), self.arena.doubles(self.chains)
        self.worst = self.arena.doubles(self.size)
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
        self.attempts += 1
        if self.attempts == 1:
            self.modes.propose(self.mixture)
            self.loosen()
            self.cover_shapes()
            m = (192 if self.target.draw_cost > 2000 else 384) + 100 * (self.mixture.count - 1)
        else:
            cover(self.mixture, self.worst, 0.15, 1.2)
            m = self.pilot_size()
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
            if self.peak > self.peak_to_cover(turn):
                cover(self.mixture, self.points + i * d, clip(3 * self.peak / m, 0.1, 0.3), 1)
            cap = sqrt(m) / self.peak  # truncated, as in Ionides (2008)
            for i in range(m):
                self.weights[i] = min(self.weights[i], cap)
            adapt(self.mixture, self.points, self.weights, m, 1)
            self.loosen()
            m = self.pilot_size()

        for chain in range(self.chains):
            i = choose(self.stream, self.weights, m)
            copy(self.theta + chain * d, self.points + i * d, d)
            self.heights[chain], self.current[chain] = self.point_heights[i], self.log_weights[i]
        # Diagnosing a repeat costs more than a cheap proposal, and says nothing.
        cdef double price = (self.target.draw_cost + self.mixture.cost()) / (30 * d)
        cdef double moves = 2 if price < 1.8 else 1.6 if price < 3 else 0.8
        self.thin = <Py_ssize_t>clip(moves / self.efficiency - 0.4, 1, 50)
        self.n_weights = self.trace.length = 0
        self.proposed = self.accepted = self.repeats = 0
        self.worst_weight = -INFINITY
        fill(self.held, 0, self.chains)
        self.make_room(self.block)
        # One stray weight can sink the last pilot, where a component would mend it.
        cdef double hope = max(self.efficiency, before if self.mendable() else 0)
        return hope > (HOPELESS if d <= 20 else 2 * HOPELESS) and not self.modes.crowded

    cdef int cover_shapes(self) except -1 nogil:
        """A shape that the data barely hold, or that presses on a bound, has a long tail in theta towards
        that bound, where it stops moving the other parameters. Give that tail a component."""
        cdef int d = self.size, shape, i
        cdef const Transport* t = &self.mixture.components[0].map
        cdef Transport* arm
        cdef double sd, step
        for shape in range(self.target.parameters.first_shape, d):
            sd = t.frame[shape * d + shape]
            if sd < LOOSE_SHAPE:
                continue
            step = 2 if self.target.parameters.high[shape] < INFINITY and t.centre[shape] > 0 else -2
            for i in range(d):
                self.worst[i] = step * t.frame[i * d + shape] * (1 if i == shape else self.fade(sd))
                self.worst[i] += t.centre[i]
            if cover(self.mixture, self.worst, 0.2, 1):
                arm = &self.mixture.components[self.mixture.count - 1].map
                for i in range(shape):
                    arm.frame[i * d + shape] *= self.fade(sd) ** 2
                arm.frame[shape * d + shape] *= 1.3
                arm.bends[(arm.n_bends - d + shape) * d + shape] = 0.25 * step
                self.mixture.refresh(self.mixture.components + self.mixture.count - 1)
        return 0

    cdef double fade(self, double sd) noexcept nogil:
        """How much of a linear trend is left two sds out. With few rows the trend bends the other way."""
        return 1 if self.target.rows.total < 100 else -expm1(-2 * sd) / (2 * sd)

    cdef int loosen(self) except -1 nogil:
        """The chains stick in the tails of the scale and the shapes, where some slack costs little."""
        cdef int d = self.size, bends = self.mixture.n_bends, c, i
        cdef bint shaped = self.target.parameters.n_shapes > 0
        cdef double slack = 1.02 + 0.17 * shaped / (1 + self.target.rows.total / 300)
        cdef Component* component
        for c in range(self.mixture.count):
            component = self.mixture.components + c
            for i in range(1, d + 1):
                scale(component.map.frame + i * d - bends, slack, bends)
            scale(component.map.widening + d - component.map.fast - bends, slack, bends)
            if d <= 8:
                component.df = min(component.df, max(3 * d, 12))
            self.mixture.refresh(component)
        return 0

    cdef Py_ssize_t pilot_size(self) noexcept nogil:
        cdef int d = self.size
        return self.attempts * (min(400 + 30 * d + d * d // 2, 4000) + 150 * (self.mixture.count - 1))

    cdef bint mendable(self) noexcept nogil:
        """Whether a poor fit lies in few dimensions: with ample rows, only in the scale and the shapes."""
        cdef bint ample = self.target.rows.total > 4 * self.size * self.size
        return self.size <= 12 or (self.target.parameters.n_shapes > 0 and ample)

    cdef double peak_to_cover(self, int turn) noexcept nogil:
        """The weight, over the mean, past which a pilot's worst point gets a component of its own."""
        if self.mendable() and turn > (1 if self.size <= 12 else 0):
            return 8
        return 60 if turn > 0 and self.target.parameters.n_shapes else INFINITY

    cdef bint good_enough(self, int turn, double before) noexcept nogil:
        """Whether more tuning would cost more than it saves."""
        if turn == 0:
            # With many parameters a pilot cannot improve on the curvature unless that is plainly off.
            return self.mixture.count == 1 and self.efficiency > (0.96 if self.size < 30 else 0.88)
        if self.efficiency > 0.8 and self.peak < 6:
            return True
        if self.efficiency > 1.15 * before + 0.01 or (self.efficiency < 0.5 * before and before > 0.3):
            return False
        return not self.mendable() or (self.efficiency > 0.55 and self.peak < 0.5 * HARMLESS_PEAK)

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
                        if log_weights[i] > self.worst_weight:
                            self.worst_weight = log_weights[i]
                            copy(self.worst, self.points + i * d, d)
                left -= 1
                if left % self.thin == 0:
                    self.trace.record(self.theta, self.heights)
                    for chain in range(self.chains):
                        self.repeats += 2 * self.held[chain] + 1
                        self.held[chain] += 1
            self.proposed += steps * self.chains
        return 0

    cdef double length_for(self, double ess) noexcept nogil:
        """Distinct states are nearly independent, so runs of repeats give the ESS. Tails stick more."""
        cdef double time = self.repeats / (self.trace.length * self.chains) if self.trace.length else 1
        cdef double margin = 1 + sqrt(log(2 * self.size) * 14 / ess)  # for the least of many noisy estimates
        return ess * margin * (1 + (1.25 if self.thin == 1 else 2.5) * (time - 1)) / self.chains

    cdef int check_cover(self) except -1 nogil:
        self.weigh()
        pareto_fit(self.log_weights, self.n_weights, 1, False, &self.pareto_k)
        self.uncovered = not (self.peak < max(HARMLESS_PEAK, 0.002 * self.n_weights) or self.pareto_k < 0.7)
        return 0

    cdef int find_evidence(self) except -1 nogil:
        self.log_evidence = self.weigh()
        self.log_evidence_error = sqrt((1 / self.efficiency - 1) / self.n_weights)
        return 0
