"""Samplers that move locally, in the z of one component, and jump between components.

A chain's component is drawn from its shares of the mixture's density, so that the pair has the posterior
as its margin (Pompe, Holmes and Łatuszyński, 2020). Every move is a Metropolis-Hastings step.
"""

from libc.math cimport INFINITY, exp, log, sqrt

from robust_ext._core.adaptation cimport adapt, cover
from robust_ext._core.bridge cimport bridge
from robust_ext._core.lever_moves cimport lever_move
from robust_ext._core.linalg cimport add_scaled, clip, copy, fill
from robust_ext._core.mixture cimport MOST_COMPONENTS
from robust_ext._core.randomness cimport accepts, choose
from robust_ext._core.sampler cimport Sampler
from robust_ext._core.transport cimport Transport, backward, forward

cdef enum:
    WINDOWS = 6
    LEVER_MOVES = 6  # at most, in one step

cdef double WARM_UP_EFFORT = 2e9  # nanoseconds after which no further window starts


cdef class Local(Sampler):
    def __init__(self, modes, trace, bit_generator):
        Sampler.__init__(self, modes, trace, bit_generator)
        cdef int chains = self.chains
        self.labels, self.taken = self.arena.indices(chains), <bint*>self.arena.take(chains * sizeof(bint))
        self.z = self.arena.doubles(chains * self.size)
        self.candidates = self.arena.doubles(chains * self.size)
        self.shares = self.arena.doubles(chains * MOST_COMPONENTS)
        self.candidate_shares = self.arena.doubles(chains * MOST_COMPONENTS)
        self.log_proposals, self.candidate_proposals = self.arena.doubles(chains), self.arena.doubles(chains)
        self.log_jacobians, self.log_ratios = self.arena.doubles(chains), self.arena.doubles(chains)
        self.candidate_heights = self.arena.doubles(chains)
        self.work = self.arena.doubles(self.size + self.target.parameters.work_size)
        self.origins, self.moved = self.arena.indices(chains), <bint*>self.arena.take(chains * sizeof(bint))
        self.reach = 1

    cdef int move(self) except -1 nogil:
        raise NotImplementedError()

    cdef int warm_up(self) except -1 nogil:
        """Windows of doubling length, each refitting the mixture, until the chains mix well."""
        cdef Py_ssize_t window = max(20, 120 // self.chains), n
        cdef int turn, _
        cdef double begun = self.target.spent
        self.modes.propose(self.mixture)
        # Unlisted modes are then copies of the listed ones, and a map stretched to span them would suit none.
        cdef bint adapting = not (self.modes.crowded and self.modes.levers.any_disputed)
        if adapting and self.mixture.count > 1:  # where the modes overlap, this grows to span them
            cover(self.mixture, self.modes.found.components[self.modes.heaviest()].map.centre, 0.5, 1.6)
        self.scatter()
        for turn in range(WINDOWS):
            self.tuning_steps = 1 + 3 * turn
            self.advance(window // 3)
            self.trace.length = 0
            self.advance(window)
            self.trace.examine()
            n = window * self.chains
            self.time = n / min(self.trace.least_ess, n)
            fill(self.trace.draws, 1, n)
            for _ in range(0 if not adapting else 1 if self.mixture.count == 1 else 3):
                adapt(self.mixture, self.trace.theta, self.trace.draws, n, 1 / sqrt(self.time))
            self.mixture.log_density(self.theta, self.chains, self.log_proposals, self.shares)
            if turn > 0 and (
                self.time < 3 + log(self.size) / turn or self.target.spent - begun > WARM_UP_EFFORT
            ):
                break
            if turn > 1:
                self.reach = min(self.reach * 1.4, 3)
            window *= 2
        self.tuning_steps = 5
        self.advance(max(15, window // 8))
        self.tuning_steps = self.proposed = self.accepted = 0
        self.trace.length = 0
        return True

    cdef int scatter(self) except -1 nogil:
        """Start the chains apart, at draws from the mixture that are not far below the modes."""
        cdef int d = self.size, best = self.modes.heaviest(), chain, _
        cdef double lowest = self.modes.heights[best] - 15 - 1.5 * d
        for chain in range(self.chains):
            copy(self.theta + chain * d, self.modes.found.components[best].map.centre, d)
            self.heights[chain] = self.modes.heights[best]
        for _ in range(3):
            self.propose(self.candidates, self.candidate_heights, self.log_ratios, self.chains)
            for chain in range(self.chains):
                if self.candidate_heights[chain] > lowest:
                    copy(self.theta + chain * d, self.candidates + chain * d, d)
                    self.heights[chain] = self.candidate_heights[chain]
        self.mixture.log_density(self.theta, self.chains, self.log_proposals, self.shares)
        self.displaced = True
        return 0

    cdef int advance(self, Py_ssize_t draws) except -1 nogil:
        cdef Py_ssize_t i
        self.trace.reserve(self.trace.length + draws)
        for i in range(1, draws * self.thin + 1):
            self.step()
            if i % self.thin == 0:
                self.trace.record(self.theta, self.heights)
        return 0

    cdef double length_for(self, double ess) noexcept nogil:
        return 1.25 * ess / self.chains

    cdef int find_evidence(self) except -1 nogil:
        return bridge(self)

    cdef int step(self) except -1 nogil:
        cdef int _
        self.immerse()
        self.move()
        add_scaled(self.log_ratios, 1, self.log_jacobians, self.chains)
        if self.tuning_steps:
            self.tune()
        self.accepted += self.settle(True)
        self.proposed += self.chains
        self.displaced = False
        self.moved, self.taken = self.taken, self.moved
        if self.mixture.count > 1:
            self.jump()
        if self.assisted:
            self.restart()
        for _ in range(
            min(LEVER_MOVES, self.modes.levers.count, self.mixture.n_tails + self.mixture.count - 1)
        ):
            self.pull_lever()
        return 0

    cdef void tune(self) noexcept nogil:
        """A step of Robbins and Monro (1951), on the kernel's own acceptance rate."""
        cdef double rate = 0
        cdef int chain
        for chain in range(self.chains):
            rate += exp(
                clip(
                    self.candidate_heights[chain] - self.heights[chain] + self.log_ratios[chain], -INFINITY, 0
                )
            )
        self.step_size *= exp((rate / self.chains - self.wanted_acceptance) * 1.5 / self.tuning_steps ** 0.7)
        self.step_size = clip(self.step_size, 1e-4, 4)
        self.tuning_steps += 1

    cdef const Transport* map_of(self, int chain) noexcept nogil:
        return &self.mixture.components[self.labels[chain]].map

    cdef void immerse(self) noexcept nogil:
        """Draw each chain's component, find its z there, and start its ratio with that Jacobian."""
        cdef int d = self.size, count = self.mixture.count, chain
        copy(self.z, self.theta, self.chains * d)
        for chain in range(self.chains):
            self.labels[chain] = choose(self.stream, self.shares + chain * count, count)
            self.origins[chain] = self.labels[chain]
            backward(self.map_of(chain), self.z + chain * d, 1, self.log_ratios + chain, NULL, self.work)
            self.log_ratios[chain] *= -1

    cdef void emerge(self) noexcept nogil:
        cdef int d = self.size, chain
        copy(self.candidates, self.z, self.chains * d)
        for chain in range(self.chains):
            forward(self.map_of(chain), self.candidates + chain * d, 1, self.log_jacobians + chain, self.work)
        self.target.spent += self.chains * (60 + 0.3 * d * d)

    cdef int settle(self, bint labelled) noexcept nogil:
        """Accept or reject each candidate, and count those accepted. A labelled move is of the pair."""
        cdef int d = self.size, count = self.mixture.count, chain, total = 0
        if self.assisted or count > 1:
            self.mixture.log_density(
                self.candidates, self.chains, self.candidate_proposals, self.candidate_shares
            )
            self.target.spent += (self.chains + 3) * self.mixture.cost()
        else:
            fill(self.candidate_shares, 1, self.chains)
            fill(self.candidate_proposals, 0, self.chains)
        for chain in range(self.chains):
            if labelled:
                self.log_ratios[chain] += log(
                    self.candidate_shares[chain * count + self.labels[chain]]
                    / self.shares[chain * count + self.origins[chain]]
                )
            self.taken[chain] = self.candidate_proposals[chain] > -1e299 and accepts(
                self.stream, self.candidate_heights[chain] - self.heights[chain] + self.log_ratios[chain]
            )
            if self.taken[chain]:
                copy(self.theta + chain * d, self.candidates + chain * d, d)
                copy(self.shares + chain * count, self.candidate_shares + chain * count, count)
                self.heights[chain] = self.candidate_heights[chain]
                self.log_proposals[chain] = self.candidate_proposals[chain]
                self.displaced = True
                total += 1
        return total

    cdef int jump(self) except -1 nogil:
        """To the same z in another component."""
        cdef int chain
        self.immerse()
        for chain in range(self.chains):
            self.labels[chain] = self.mixture.pick(self.stream)
            self.log_ratios[chain] += log(
                self.mixture.components[self.origins[chain]].weight
                / self.mixture.components[self.labels[chain]].weight
            )
        self.emerge()
        add_scaled(self.log_ratios, 1, self.log_jacobians, self.chains)
        self.target.evaluate(self.candidates, self.chains, self.candidate_heights, NULL)
        self.settle(True)
        return 0

    cdef int restart(self) except -1 nogil:
        """To a fresh draw from the mixture: the quick way back from a far tail."""
        cdef int chain
        self.propose(self.candidates, self.candidate_heights, self.log_ratios, self.chains)
        for chain in range(self.chains):
            self.log_ratios[chain] += self.log_proposals[chain] - self.candidate_heights[chain]
        self.settle(False)
        return 0

    cdef int pull_lever(self) except -1 nogil:
        cdef int d = self.size, chain
        for chain in range(self.chains):
            self.log_ratios[chain] = lever_move(
                self.modes.levers, self.stream, self.theta + chain * d, self.candidates + chain * d, self.work
            )
        self.target.evaluate(self.candidates, self.chains, self.candidate_heights, NULL)
        self.settle(False)
        return 0
