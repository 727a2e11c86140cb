"""Finds the posterior's modes, by climbing from starts that are promising and unlike those already tried."""

from libc.math cimport INFINITY, exp

from robust_ext._core.climbing cimport SUMMIT, Climber
from robust_ext._core.levers cimport Levers
from robust_ext._core.linalg cimport add_scaled, clip, copy, dot, fill, times_upper
from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport MOST_MODES, Component, Mixture
from robust_ext._core.selection cimport largest
from robust_ext._core.starts cimport Starts
from robust_ext._core.target cimport Target
from robust_ext._core.transport cimport separation
from robust_ext._core.widths cimport describe, laplace_log_mass, measure

cdef double MATTERS = 12  # a mode whose Laplace log mass is within this of the heaviest's is sampled
cdef double[3] NOVELTY = [2, 0.2, 0]  # in turn, how far the next fit must be from the rest, in squared scales
cdef double MANY_REJECTED = 0.08  # past this share of the rows, a group of them may make a mode of its own
cdef double VALLEY = 0.1  # two summits with a shallower dip between them are one mode


cdef class Modes:
    """`coefficients` and `roots` are a survey's, and `draws` are more starts, as reported draws."""

    def __init__(self, Target target, coefficients, roots, draws, bint unimodal):
        cdef int d = target.size
        self.target, self.parameters, self.unimodal, self.arena = target, target.parameters, unimodal, Arena()
        self.starts = Starts(target, coefficients, roots, draws, unimodal)
        self.climber, self.levers, self.found = Climber(target), Levers(target), Mixture(target.parameters)
        self.shifts = self.arena.doubles((MOST_MODES + 1) * d)
        self.work = self.arena.doubles(target.parameters.work_size + 6 * (d + 1))

    cdef int search(self) except -1 nogil:
        cdef int c
        self.starts.rank()
        self.explore()
        if self.found.count == 0:
            return False
        if self.climber.set_frame(self.found.components[self.heaviest()].map.centre):
            self.levers.find(self.climber)
        if not self.unimodal:
            self.try_levers()
        cdef double best = self.log_masses[self.heaviest()]
        for c in range(self.found.count):
            self.found.components[c].weight = exp(max(self.log_masses[c] - best, -600))
        self.found.normalise()
        return True

    cdef int propose(self, Mixture mixture) except -1 nogil:
        cdef int best = self.heaviest(), c
        cdef Component* component
        self.levers.find_tails(self.found.components + best, mixture)
        mixture.defensive = clip(0.5 / self.found.components[best].df, 0.01, 0.1)
        for c in range(self.found.count):
            if self.log_masses[c] >= self.log_masses[best] - MATTERS:
                component = mixture.add(self.found.components + c)
                add_scaled(component.map.centre, 1, self.shifts + c * self.target.size, self.target.size)
                component.weight = exp(0.7 * (self.log_masses[c] - self.log_masses[best])) + 0.02
                mixture.refresh(component)
        mixture.normalise()
        return 0

    cdef int heaviest(self) noexcept nogil:
        return largest(self.log_masses, self.found.count)

    cdef int explore(self) except -1 nogil:
        """The effort is a small share of a fit's, and grows while new modes that matter keep appearing."""
        cdef int turn = 0, chosen = self.starts.best(False, 0)
        cdef double allowance = 1.5e5 + 150 * self.target.draw_cost, limit = INFINITY
        cdef double* theta
        while chosen >= 0:
            theta = self.starts.theta + chosen * self.target.size
            self.starts.promise[chosen] = -INFINITY
            if self.found.count:
                self.starts.note(theta, self.found.components[0].map.inverse)
            if self.visit(theta):
                limit = self.target.spent + 3 * allowance
            if self.found.count and self.unimodal:
                break
            if self.found.count:
                self.starts.note(theta, self.found.components[0].map.inverse)
            if self.found.count and limit == INFINITY:
                allowance *= 8 if self.climber.rejected_share() > MANY_REJECTED else 1
                limit = self.target.spent + allowance
            chosen = self.starts.best(True, 0)
            if chosen < 0 and self.target.spent < limit:
                chosen = self.starts.best(False, self.target.rows.total * NOVELTY[turn % 3])
                turn += 1
        return 0

    cdef int try_levers(self) except -1 nogil:
        """From each mode that matters, try fitting each lever that it rejects."""
        cdef int d = self.target.size, k = self.target.rows.k, c = 0, lever
        cdef double* theta = self.work + self.parameters.work_size
        cdef double* values = theta + d
        cdef double* root = self.work
        cdef double* residuals = root + k * k
        cdef double* z = residuals + k
        cdef double height, allowance = 1e6 + 2000 * self.target.draw_cost
        cdef double limit = self.target.spent + allowance
        while c < self.found.count and not self.crowded:
            for lever in range(self.levers.count):
                if self.log_masses[c] < self.log_masses[self.heaviest()] - MATTERS:
                    break
                self.parameters.unpack(self.found.components[c].map.centre, values, NULL)
                self.parameters.root(values, root)
                self.levers.residuals(values, lever, residuals)
                copy(z, residuals, k)
                times_upper(z, 1, k, root, False)
                if dot(z, z, k) < 2 * k:
                    continue
                self.levers.pull(values, lever, residuals)
                self.parameters.pack(values, theta)
                self.target.evaluate(theta, 1, &height, NULL)
                if height > self.heights[c] - MATTERS and self.visit(theta):
                    limit = self.target.spent + allowance
                if self.target.spent > limit:
                    self.crowded = count_that_matter(self) > 1
                    return 0
            c += 1
        return 0

    cdef int visit(self, double* theta) except -1 nogil:
        """Climb, and list the summit if it is new. True if it is also one that matters."""
        cdef int d = self.target.size, place, c
        cdef double best = self.log_masses[self.heaviest()] if self.found.count else -INFINITY
        if self.climber.climb(theta, self.found, self.heights) != SUMMIT:
            return False
        place = self.same_hill(theta)
        if place >= 0 and self.climber.height + self.climber.lift(theta, NULL) <= 0.5 + (
            self.heights[place] + self.climber.lift(self.found.components[place].map.centre, NULL)
        ):
            return False
        cdef double* shift = self.shifts + MOST_MODES * d
        cdef double log_mass = laplace_log_mass(self.climber)
        fill(shift, 0, d)
        if log_mass > best - 3 * MATTERS - d:
            log_mass = measure(self.climber, theta, shift)
            if place < 0 and self.same_hill(theta) >= 0:
                return False
        if not -INFINITY < log_mass < INFINITY:
            return False
        if place < 0 and self.found.count < MOST_MODES:
            place = self.found.count
            self.found.add(NULL)
        elif place < 0:
            place = 0
            for c in range(MOST_MODES):
                if self.log_masses[c] < self.log_masses[place]:
                    place = c
            self.crowded = self.crowded or min(log_mass, self.log_masses[place]) > best - 0.5 * MATTERS
            if log_mass < self.log_masses[place]:
                return False
        copy(self.shifts + place * d, shift, d)
        describe(self.climber, theta, self.found.components + place)
        self.found.refresh(self.found.components + place)
        self.heights[place], self.log_masses[place] = self.climber.height, log_mass
        return log_mass > best - MATTERS and best > -INFINITY and not self.crowded

    cdef int same_hill(self, const double* theta) except -2 nogil:
        """The nearest mode, if no valley parts it from this summit; else -1."""
        cdef int d = self.target.size, nearest = -1, c
        cdef double least = INFINITY, square
        cdef double* heights = self.work + self.parameters.work_size + 2 * d
        cdef double* points = heights + 3
        cdef const double* centre
        for c in range(self.found.count):
            square = separation(
                theta, self.found.components[c].map.centre, self.found.components[c].map.inverse, d, points
            )
            if square < least:
                least, nearest = square, c
        if nearest < 0:
            return -1
        centre = self.found.components[nearest].map.centre
        fill(points, 0, 3 * d)
        for c in range(3):
            add_scaled(points + c * d, 0.25 * (c + 1), theta, d)
            add_scaled(points + c * d, 0.25 * (3 - c), centre, d)
        self.target.evaluate(points, 3, heights, NULL)
        cdef double lower = min(
            self.climber.height + self.climber.lift(theta, NULL),
            self.heights[nearest] + self.climber.lift(centre, NULL),
        )
        for c in range(3):
            if not heights[c] + self.climber.lift(points + c * d, NULL) > lower - VALLEY:
                return -1
        # Far apart, three probes can step over a valley next to the lower summit.
        return nearest if least < 25 + d else -1


cdef int count_that_matter(Modes modes) noexcept nogil:
    cdef int count = 0, c
    for c in range(modes.found.count):
        count += modes.log_masses[c] > modes.log_masses[modes.heaviest()] - 0.5 * MATTERS
    return count
