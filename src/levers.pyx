"""Levers: rows that nearly decide a direction alone, such as those of a small category.

Along such a direction the posterior is the error family itself, heavy tails and all, and two levers that
disagree make two modes. No amount of other data makes it normal.
"""

from libc.math cimport INFINITY, fabs, log1p, sqrt

from robust_ext._core.climbing cimport Climber
from robust_ext._core.linalg cimport add_scaled, cholesky, copy, dot, fill, invert_upper, scale, times_upper
from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Component, Mixture
from robust_ext._core.selection cimport select
from robust_ext._core.target cimport Target
from robust_ext._core.transport cimport stretched_drop

cdef enum:
    TILE = 128
    PROBES = 3

cdef double LEAST_LEVERAGE = 0.24  # a category of four rows
cdef double DISPUTE = 5  # scales
cdef double ROWS_TO_SPARE = 4  # to each column; with fewer, every row is a lever and their modes run together
cdef double[PROBES] REACHES = [5, 10, 25]  # standard deviations
cdef double[5] TAIL_DF = [12, 6, 3, 1.5, 0.7]


cdef class Levers:
    def __init__(self, Target target):
        self.target, self.arena = target, Arena()
        self.room = min(target.rows.n, 2 * target.rows.p + 32)
        self.rows, self.n_partners = self.arena.indices(self.room), self.arena.indices(self.room)
        self.disputed = self.arena.indices(self.room)
        self.partners = self.arena.indices(self.room * PARTNERS)
        self.directions = self.arena.doubles(self.room * target.rows.p)
        self.values = self.arena.doubles(3 * target.size)
        self.work = self.arena.doubles(
            max(TILE * target.rows.p, 2 * PROBES * (target.size + 1) + 2 * target.size)
        )

    cdef int find(self, Climber climber) except -1 nogil:
        cdef int p = self.target.rows.p, c, count, lever, other
        cdef Py_ssize_t first = self.target.rows.n_main if self.target.rows.compressed else 0, i, found = 0
        cdef double* root = climber.matrix
        cdef double* costs = climber.weights  # of fitting each lever exactly; the weights are spent
        cdef double leverage
        self.count = 0
        for c in range(p):
            copy(root + c * p, climber.gram + c * self.target.rows.width, p)
            root[c * p + c] *= 1 + 1e-13 * p
        if p == 0 or not cholesky(root, p):
            return 0
        invert_upper(root, p)
        fill(costs, INFINITY, self.target.rows.n)
        while first < self.target.rows.n:
            count = min(TILE, self.target.rows.n - first)
            for i in range(count):
                copy(self.work + i * p, self.target.rows.data + (first + i) * self.target.rows.width, p)
            times_upper(self.work, count, p, root, False)
            for i in range(count):
                leverage = climber.central_weight * dot(self.work + i * p, self.work + i * p, p)
                if LEAST_LEVERAGE < leverage < INFINITY:
                    costs[first + i] = min((1 + climber.distances[first + i] ** 2) / leverage, 1e300)
                    climber.z[found] = costs[first + i]
                    found += 1
            first += count
            self.target.workers.poll(0.05 * count * p * p)
        if found == 0:
            return 0

        cdef double dearest = select(climber.z, NULL, found, min(found, self.room))
        cdef double* direction
        cdef double misfit
        for i in range(self.target.rows.n):
            if costs[i] <= dearest and self.count < self.room:
                direction = self.directions + self.count * p
                copy(direction, self.target.rows.data + i * self.target.rows.width, p)
                times_upper(direction, 1, p, root, False)
                scale(direction, 1 / dot(direction, direction, p), p)
                times_upper(direction, 1, p, root, True)
                self.rows[self.count] = i
                self.count += 1
        for lever in range(self.count):
            self.n_partners[lever] = self.disputed[lever] = 0
            for other in range(self.count):
                if other == lever or self.n_partners[lever] == PARTNERS:
                    continue
                if 0.7 < fabs(self.coupling(lever, other)) < 1.5:
                    self.partners[lever * PARTNERS + self.n_partners[lever]] = other
                    self.n_partners[lever] += 1
                    misfit = max(climber.distances[self.rows[lever]], climber.distances[self.rows[other]])
                    if misfit > DISPUTE:
                        self.disputed[lever] = self.any_disputed = self.target.rows.n > ROWS_TO_SPARE * p
            self.target.workers.poll(self.count * p)
        return 0

    cdef int find_tails(self, const Component* mode, Mixture mixture) except -1 nogil:
        """Walk out along each direction, and take the lightest tail that the posterior stays under."""
        cdef int d = self.target.size, p = self.target.rows.p, k = self.target.rows.k, lever, j, c, i, grade
        cdef double* directions = self.arena.doubles(self.count * k * d)
        cdef double* tail_df = self.arena.doubles(self.count * k)
        cdef double* heights = self.work
        cdef double* points = heights + 2 * PROBES
        cdef double* direction
        cdef double top, drop, proposal_drop, reach
        cdef double negligible = 5 if self.target.generator.log_concave else 7
        mixture.tail_directions, mixture.tail_df, mixture.n_tails = directions, tail_df, 0
        if self.count == 0:
            return 0
        self.target.evaluate(mode.map.centre, 1, &top, NULL)
        self.target.parameters.unpack(mode.map.centre, self.values, self.values + d)
        for lever in range(self.count):
            if self.disputed[lever]:  # what lies out there is another mode
                continue
            for j in range(k):
                direction = directions + mixture.n_tails * d
                fill(direction, 0, d)
                for c in range(p):
                    direction[j * p + c] = self.directions[lever * p + c] / self.values[d + j * p + c]
                copy(points, direction, d)
                times_upper(points, 1, d, mode.map.inverse, True)
                scale(direction, 1 / sqrt(dot(points, points, d)), d)
                for i in range(2 * PROBES):
                    copy(points + i * d, mode.map.centre, d)
                    add_scaled(points + i * d, REACHES[i // 2] * (1 if i % 2 else -1), direction, d)
                self.target.evaluate(points, 2 * PROBES, heights, NULL)
                grade = -1
                for i in range(2 * PROBES):
                    drop = top - heights[i]
                    reach = REACHES[i // 2]
                    proposal_drop = 0.5 * (mode.df + 1) * log1p(reach * reach / mode.df)
                    if drop < min(negligible + 0.2 * reach, proposal_drop - 2):
                        grade = max(grade, 0)
                        while grade < 4 and stretched_drop(reach, TAIL_DF[grade]) > drop + 2:
                            grade += 1
                if grade >= 0:
                    tail_df[mixture.n_tails] = TAIL_DF[grade]
                    mixture.n_tails += 1
        return 0

    cdef void residuals(self, const double* values, int lever, double* out) noexcept nogil:
        cdef int p = self.target.rows.p, j
        cdef const double* row = self.target.rows.data + self.rows[lever] * self.target.rows.width
        for j in range(self.target.rows.k):
            out[j] = row[p + j] - dot(row, values + j * p, p)

    cdef void pull(self, double* values, int lever, const double* change) noexcept nogil:
        cdef int p = self.target.rows.p, j
        for j in range(self.target.rows.k):
            add_scaled(values + j * p, change[j], self.directions + lever * p, p)

    cdef double coupling(self, int lever, int other) noexcept nogil:
        cdef int p = self.target.rows.p
        return dot(
            self.directions + lever * p, self.target.rows.data + self.rows[other] * self.target.rows.width, p
        )
