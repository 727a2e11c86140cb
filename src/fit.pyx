"""One whole fit, without the GIL: find the modes, choose a sampler, and run it until it is good enough."""

from libc.math cimport ceil, fabs
from libc.string cimport memcpy

from robust_ext._core.diagnostics cimport Diagnosis
from robust_ext._core.linalg cimport add_scaled, clip, copy
from robust_ext._core.memory cimport start
from robust_ext._core.mixture cimport MOST_MODES
from robust_ext._core.modes cimport Modes
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.sampler cimport Sampler
from robust_ext._core.target cimport Target
from robust_ext._core.trace cimport Trace

import numpy as np

from robust_ext._core.hamiltonian import Hamiltonian
from robust_ext._core.independence import Independence
from robust_ext._core.random_walk import RandomWalk

SAMPLERS = {"independence": Independence, "hmc": Hamiltonian, "random-walk": RandomWalk}

cdef int ATTEMPTS = 3
cdef int TOO_WIDE = 60  # parameters: independence proposals that were once too slow will stay so
cdef double GOOD_R_HAT = 1.01
cdef double SHORTEST = 50  # draws a chain
cdef double LONGEST = 6  # times the length that independent draws would need; past it the chains are thinned
cdef double SLOW_INDEPENDENCE = 80  # proposals to an effective draw, about what Hamiltonian proposals cost
cdef double UNRESOLVED = 1e13  # a log posterior this large has too few digits after the point


cdef class Fit:
    """Runs at once. `draws` fixes the length of each chain, or is 0 to run until the ESS is reached."""

    cdef readonly str method
    cdef readonly bint found, converged, uncovered, unresolved, at_floor
    cdef readonly double log_evidence, log_evidence_error, pareto_k, acceptance, least_ess, worst_r_hat
    cdef readonly object draws, statistics, modes, mode_mass, mode_log_mass
    cdef Target target
    cdef Modes search
    cdef Trace trace
    cdef Sampler sampler
    cdef object bit_generator
    cdef double ess
    cdef Py_ssize_t length
    cdef double masses[MOST_MODES]

    def __init__(self, Modes search, bit_generator, str method, int chains, double ess, Py_ssize_t draws):
        cdef bint auto = method == "auto", independence = auto or method == "independence"
        self.search, self.target, self.bit_generator = search, search.target, bit_generator
        self.trace, self.ess, self.length = Trace(self.target, chains), ess, draws
        self.choose("independence" if auto else method)
        with nogil:
            self.found = search.search()
            if self.found:
                if not (independence and self.try_independence(auto)):
                    if auto:
                        with gil:
                            self.choose("hmc")
                    self.sampler.warm_up()
                    if not self.run(False) and auto and self.length == 0 and self.target.size < TOO_WIDE:
                        self.return_to_independence()
                self.sampler.find_evidence()
                self.weigh_modes()
                self.at_floor = presses_on_floor(self.trace)
        if self.found:
            self.publish()

    cdef choose(self, str method):
        self.method = method
        self.sampler = SAMPLERS[method](self.search, self.trace, self.bit_generator)

    cdef int try_independence(self, bint on_trial) except -1 nogil:
        """A run that goes badly shows where the proposal is thin, so it is mended and the run begun again."""
        cdef int attempt
        for attempt in range(ATTEMPTS):
            if not self.sampler.warm_up() and on_trial:
                return False
            if self.run(on_trial or attempt < ATTEMPTS - 1):
                return True
            if self.target.size > 20 and on_trial:  # one more component cannot mend so many dimensions
                return False
        return not on_trial

    cdef int return_to_independence(self) except -1 with gil:
        """Hamiltonian proposals can stick between unlike modes. Keep whichever sampler ends better."""
        cdef Sampler first = self.sampler
        self.trace = Trace(self.target, self.trace.chains)
        self.choose("independence")
        with nogil:
            self.try_independence(False)
        if not self.converged and (self.sampler.uncovered or self.trace.least_ess < first.trace.least_ess):
            self.method, self.sampler, self.trace = "hmc", first, first.trace
        return 0

    cdef int run(self, bint on_trial) except -1 nogil:
        """True if it converged. A sampler on trial gives up as soon as another would do better."""
        cdef double begun = self.target.spent, allowed = self.effort(), wanted, growth, price, spare
        cdef double longest = max(LONGEST * self.ess / self.trace.chains, 2000)
        if self.length:
            self.extend(self.length)
        else:
            self.extend(max(self.sampler.length_for(self.ess), SHORTEST))
            wanted = min(self.sampler.length_for(self.ess), longest)
            if on_trial and wanted > 2 * self.trace.length:
                self.sampler.check_cover()
                if self.sampler.uncovered:
                    return False
            self.extend(wanted)
        while True:
            self.trace.examine()
            self.sampler.check_cover()
            self.converged = not self.sampler.uncovered and (
                self.trace.least_ess >= self.ess and self.trace.worst_r_hat <= GOOD_R_HAT if self.length == 0
                else mixes(self.trace)
            )
            if self.converged or self.length or (on_trial and self.sampler.uncovered):
                return self.converged
            if on_trial and self.sampler.proposed > SLOW_INDEPENDENCE * self.trace.least_ess:
                return False
            # Overshoot where another diagnosis would cost more than the spare draws.
            spare = 0.025 + 0.1 * min(1, 60 * self.target.size / (self.target.draw_cost * self.sampler.thin))
            growth = max(
                self.ess / self.trace.least_ess, min((self.trace.worst_r_hat - 1) / (GOOD_R_HAT - 1), 2)
            )
            price = self.target.spent - begun
            if 1.1 * price > allowed or (price * growth > 5 * allowed and price > 0.2 * allowed):
                return False
            if self.sampler.uncovered and growth < 1:
                return False
            wanted = self.trace.length * clip(growth * (1 + spare), 1 + spare, min(4, allowed / price))
            while wanted > longest:
                self.trace.halve()
                self.sampler.thin *= 2
                wanted /= 2
            self.extend(wanted)

    cdef double effort(self) noexcept nogil:
        """The nanoseconds that a sampler may spend, by the target's own clock."""
        cdef double ideal = max(self.ess, 1000) * self.target.draw_cost
        return clip(1500 * ideal, 4e6 * max(self.ess, 1000), max(3e7 * max(self.ess, 1000), 100 * ideal))

    cdef int extend(self, double length) except -1 nogil:
        """In stretches, to report progress."""
        cdef Py_ssize_t wanted = <Py_ssize_t>ceil(length)
        cdef Py_ssize_t stretch = <Py_ssize_t>clip(
            2e8 / (self.target.draw_cost * self.sampler.thin * self.trace.chains), 64, 1e9
        )
        self.trace.reserve(wanted)
        while self.trace.length < wanted:
            self.target.workers.progress = 0.95 * self.trace.length / wanted
            self.sampler.advance(min(stretch, wanted - self.trace.length))
        return 0

    cdef int weigh_modes(self) except -1 nogil:
        """Share each draw between the modes, as the mixture of their Laplace approximations does."""
        cdef Py_ssize_t n = self.trace.length * self.trace.chains, first = 0, count, i
        if self.search.found.count == 1:
            self.masses[0] = 1
            return 0
        cdef int modes = self.search.found.count
        cdef double* densities = self.trace.arena.doubles(self.search.found.block * (1 + modes))
        cdef double* shares = densities + self.search.found.block
        while first < n:
            count = min(self.search.found.block, n - first)
            self.search.found.log_density(
                self.trace.theta + first * self.target.size, count, densities, shares
            )
            for i in range(count):
                add_scaled(self.masses, 1.0 / n, shares + i * modes, modes)
            self.target.workers.poll(count * self.search.found.cost())
            first += count
        return 0

    cdef publish(self):
        cdef Parameters parameters = self.target.parameters
        cdef Trace trace = self.trace
        cdef int d = self.target.size, count = self.search.found.count, place, c
        self.draws = np.empty((trace.chains, trace.length, d))
        copy(start(self.draws), trace.draws, self.draws.size)
        self.statistics = np.empty((d, sizeof(Diagnosis) // sizeof(double)))
        memcpy(start(self.statistics), trace.diagnoses, d * sizeof(Diagnosis))
        order = sorted([(-self.masses[c], -self.search.log_masses[c], c) for c in range(count)])
        self.modes = np.empty((count, d))
        cdef double* modes = start(self.modes)
        for place in range(count):
            c = order[place][2]
            parameters.unpack(self.search.found.components[c].map.centre, trace.work, NULL)
            parameters.report(trace.work, modes + place * d, trace.work + d)
        self.mode_mass = np.array([-entry[0] for entry in order])
        self.mode_log_mass = np.array([self.target.log_constant - entry[1] for entry in order])
        self.log_evidence = self.sampler.log_evidence + self.target.log_constant
        self.log_evidence_error, self.pareto_k = self.sampler.log_evidence_error, self.sampler.pareto_k
        self.acceptance = self.sampler.accepted / self.sampler.proposed
        self.uncovered = self.sampler.uncovered
        self.least_ess, self.worst_r_hat = trace.least_ess, trace.worst_r_hat
        self.unresolved = fabs(trace.heights[0]) > UNRESOLVED


cdef bint mixes(Trace trace) noexcept nogil:
    """Whether chains of a given length show no sign of trouble, allowing for the noise of short ones."""
    if trace.length < 20:
        return True
    cdef double n = trace.length * trace.chains
    cdef double allowed = max(GOOD_R_HAT, 1 + 25.0 / trace.length)
    return trace.least_ess >= min(0.02 * n, 400) and trace.worst_r_hat <= allowed


cdef bint presses_on_floor(Trace trace) noexcept nogil:
    """Whether a scale is within twice its lower bound in a tenth of the draws."""
    cdef Py_ssize_t n = trace.length * trace.chains, near, i
    cdef int d = trace.target.size, j
    cdef double limit
    for j in range(trace.target.parameters.first_scale, trace.target.parameters.first_shape):
        limit, near = 2 * trace.target.parameters.low[j], 0
        for i in range(0, n, 7):
            trace.target.parameters.unpack(trace.theta + i * d, trace.work, NULL)
            near += trace.work[j] < limit
        if 70 * near > n:
            return True
    return False
