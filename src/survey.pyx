"""A first look at the data, the same for every family: high-breakdown fits, and the data's resolution."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from numpy.random cimport bitgen_t

from robust_ext._core.linalg cimport add_scaled, clip, copy, fill, scale
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.randomness cimport below, stream_of
from robust_ext._core.rows cimport Rows
from robust_ext._core.selection cimport largest, select, sort
from robust_ext._core.trimming cimport Trimmer
from robust_ext._core.workers cimport Workers

import numpy as np

cdef enum:
    SUBSAMPLE = 300
    SUBSAMPLE_PER_COLUMN = 12
    MOST_TRIALS = 400
    FINALISTS = 24

cdef double ROUNDING_SD = 1 / sqrt(12)  # of a value rounded to a step of 1


cdef class Survey:
    """`coefficients` (m, k, p) and `roots` (m, k, k) are fits to start from: the reweighted high-breakdown
    fit, least squares, then rivals. A root is the upper A with A A' the inverse scatter.

    Per response, `floor` is the smallest scale that the data can resolve, 0 if there is none, and `exact`
    says that most rows fit exactly.
    """

    cdef readonly object coefficients, roots, floor, exact
    cdef Rows rows, sample
    cdef Trimmer whole, part
    cdef Arena arena
    cdef bitgen_t* stream
    cdef double* typical
    cdef double* metric  # 1 / typical squared
    cdef double* projections  # per trial: where it ended, then where it began
    cdef double* tightness
    cdef double* starts
    cdef double* column
    cdef int size, trials, count

    def __init__(self, Rows rows, bit_generator, Workers workers):
        cdef int k = rows.k, p = rows.p, i
        self.rows, self.arena, self.size = rows, Arena(), k * rows.width
        self.stream = stream_of(bit_generator)
        self.sample = self.subsample()
        self.whole = Trimmer(rows, workers)
        self.part = self.whole if self.sample is rows else Trimmer(self.sample, workers)
        self.whole.typical = self.part.typical = self.typical = self.arena.doubles(rows.width)
        self.metric = self.arena.doubles(rows.width)
        # Enough trials to draw a few clean subsets when 40% of the rows are bad, if they cost little.
        cdef double budget = 1e6 + 6 * rows.n * rows.width * k
        cdef double enough = min(MOST_TRIALS, 16 + 6 * 1.67 ** min(p + k - 1, 20))
        self.trials = <int>max(7, min(enough, budget / (3 * self.part.step_cost)))
        self.projections = self.arena.doubles(2 * self.trials * self.size)
        self.tightness = self.arena.doubles(self.trials)
        self.starts = self.arena.doubles((2 + 2 * FINALISTS) * self.size)
        self.column = self.arena.doubles(self.sample.n)
        self.floor, self.exact = np.zeros(k), np.zeros(k)
        cdef double* floor = start(self.floor)
        cdef double* exact = start(self.exact)
        with nogil:
            self.measure_columns()
            self.search()
            self.select_starts()
            self.finish(floor, exact)
        self.coefficients, self.roots = np.empty((self.count, k, p)), np.zeros((self.count, k, k))
        cdef double* coefficients = start(self.coefficients)
        cdef double* roots = start(self.roots)
        for i in range(self.count):
            split(rows, self.starts + i * self.size, coefficients + i * k * p, roots + i * k * k)
        self.rows = self.sample = self.whole = self.part = self.arena = None

    cdef Rows subsample(self):
        """One row from each of many equal runs, so that sorted data are covered evenly."""
        cdef Py_ssize_t n = self.rows.n, m = max(SUBSAMPLE, SUBSAMPLE_PER_COLUMN * self.rows.width), i, first
        if n <= 1.3 * m:
            return self.rows
        cdef Py_ssize_t* chosen = self.arena.indices(m)
        for i in range(m):
            first = i * n // m
            chosen[i] = first + below(self.stream, (i + 1) * n // m - first)
        return self.rows.subset(chosen, m)

    cdef void measure_columns(self) noexcept nogil:
        cdef int c
        cdef Py_ssize_t count
        for c in range(self.rows.width):
            count = nonzero_sizes(self.sample, c, self.column, self.sample.n)
            if count == 0:  # a rare category
                count = nonzero_sizes(self.rows, c, self.column, self.sample.n)
            self.typical[c] = lower_quartile(self.column, count, 1)
            self.metric[c] = 1 / (self.typical[c] * self.typical[c])

    cdef int search(self) except -1 nogil:
        """Two steps from each trial subset, as in FAST-LTS. The first few subsets are chosen, not drawn."""
        cdef int trial
        cdef double* projection
        cdef Py_ssize_t* order = self.arena.indices(self.sample.n)
        cdef Py_ssize_t i, used = 0
        for i in range(self.sample.n):
            order[i] = i
        self.part.cover(0.5)
        for trial in range(self.trials):
            projection = self.projections + 2 * trial * self.size
            self.tightness[trial] = -INFINITY
            self.part.restart(projection)
            if trial == 0:
                self.part.trim(projection)
            elif trial < 4:
                self.part.keep_all()
                for i in range(3 if trial > 1 else 0):
                    if self.part.refit(projection):
                        self.keep_side(projection, 1 if trial == 2 else -1, 0.8 - 0.125 * i)
            elif trial == 4 or trial % 4 == 1 and self.rows.width > 3:
                self.keep_central(-1 if trial == 4 else below(self.stream, self.sample.n))
            else:
                used = self.keep_elemental(order, used)
            if self.part.refit(projection):
                self.part.trim(projection)
                copy(projection + self.size, projection, self.size)
                self.part.concentrate(projection, 2, self.tightness + trial)
        return 0

    cdef Py_ssize_t keep_elemental(self, Py_ssize_t* order, Py_ssize_t used) noexcept nogil:
        """The fewest rows that fix a fit, dealt from a shuffled pack so that every row has its turn."""
        cdef Py_ssize_t n = self.sample.n, i, other
        cdef Py_ssize_t wanted = min(n, self.rows.width if self.rows.k > 1 else max(1, self.rows.p))
        if used + wanted > n:
            used = 0
        fill(self.part.kept, 0, n)
        for i in range(used, used + wanted):
            other = i + below(self.stream, n - i)
            order[i], order[other] = order[other], order[i]
            self.part.kept[order[i]] = 1
        return used + wanted

    cdef void keep_central(self, Py_ssize_t toward) noexcept nogil:
        """The half of the rows nearest the medians: overall, or along the direction of one row.

        With many columns a random subset is never clean, but these leave out a distant cluster.
        """
        cdef int q = self.rows.width, c
        cdef Py_ssize_t n = self.sample.n, i
        cdef const double* data = self.sample.data
        cdef double* distances = self.part.distances
        cdef double middle = 0
        for i in range(n):
            distances[i] = 0
            for c in range(q):
                distances[i] += data[i * q + c] * data[(i if toward < 0 else toward) * q + c] * self.metric[c]
        if toward >= 0:
            for i in range(n):
                self.column[i] = clip(distances[i], -INFINITY, INFINITY)
            middle = select(self.column, NULL, n, 0.5 * n)
        for i in range(n):
            distances[i] = clip(fabs(distances[i] - middle), 0, INFINITY)
        self.part.keep_nearest(0.5)

    cdef void keep_side(self, const double* projection, double side, double share) noexcept nogil:
        """The rows on one side of a fit: many outliers that lie one way pull it between the two groups."""
        cdef Py_ssize_t n = self.sample.n, i
        cdef int j
        self.sample.measure(projection, self.part.z, self.part.distances)
        fill(self.part.distances, 0, n)
        for j in range(self.rows.k):
            add_scaled(self.part.distances, side, self.part.z + j * n, n)
        for i in range(n):
            self.part.distances[i] = clip(self.part.distances[i], -INFINITY, INFINITY)
        self.part.keep_nearest(share)

    cdef int select_starts(self) except -1 nogil:
        """The tightest distinct trials, the best few concentrated to the end, and where they began."""
        cdef double best = -INFINITY, last = INFINITY, tightness
        cdef double* projection
        cdef Py_ssize_t trial
        cdef int _, finishing = max(2, min(8, self.trials // 6))
        self.part.restart(self.starts)
        self.count = 2
        for _ in range(self.trials):
            trial = largest(self.tightness, self.trials)
            tightness, self.tightness[trial] = self.tightness[trial], -INFINITY
            if tightness == -INFINITY or self.count + 2 > 2 + 2 * FINALISTS:
                break
            projection = self.projections + 2 * trial * self.size
            self.add_start(projection + self.size)
            if last - tightness < 1e-9:
                continue
            last = tightness
            if finishing:
                finishing -= 1
                self.part.trim(projection)
                self.part.concentrate(projection, 12, &tightness)
            if tightness > best:
                best = tightness
                copy(self.starts, projection, self.size)
            self.add_start(projection)
        return 0

    cdef void add_start(self, const double* projection) noexcept nogil:
        copy(self.starts + self.count * self.size, projection, self.size)
        self.count += 1

    cdef int finish(self, double* floor, double* exact) except -1 nogil:
        """Fit the first two starts on all the rows, and read the resolution from them."""
        cdef int p = self.rows.p, q = self.rows.width, j, _
        cdef double* plain = self.starts + self.size
        cdef double spread, gap
        cdef bint tied = False
        self.whole.cover(0.5)
        self.whole.restart(plain)
        self.whole.keep_all()
        for _ in range(4):  # one step can shrink the residuals only so far
            if not self.whole.refit(plain):
                break
            self.rows.measure(plain, self.whole.z, self.whole.distances)
            if self.whole.shrinkage > 1e-3:
                break
        for j in range(self.rows.k):
            # A floor this far below the plain scale cannot touch a fit with normal errors.
            floor[j] = INFINITY if self.whole.exact[j] else 0.25 / plain[j * q + p + j]

        self.whole.reweight(self.starts)
        for j in range(self.rows.k):
            spread = 1 / self.starts[j * q + p + j]
            exact[j] = self.whole.exact[j]
            gap = self.usual_gap(p + j, &tied)
            spread *= ROUNDING_SD * self.usual_misfit(j) if exact[j] else 0.02 if tied else 0.001
            floor[j] = min(floor[j], ROUNDING_SD * gap, spread)
            if floor[j] == INFINITY:
                floor[j] = 0
        return 0

    cdef double usual_gap(self, int column, bint* tied) noexcept nogil:
        """The lower quartile of the gaps between a column's distinct values: their step, if rounded."""
        cdef Py_ssize_t n = self.sample.n, count = 0, i
        cdef double* values = self.column
        cdef double gap
        for i in range(n):
            values[i] = self.sample.data[i * self.rows.width + column]
        sort(values, n)
        for i in range(n - 1):
            gap = values[i + 1] - values[i]
            if gap > 64 * DBL_EPSILON * (fabs(values[i]) + fabs(self.rows.centre[column])):
                values[count] = gap
                count += 1
        tied[0] = count < n - 1
        return lower_quartile(values, count, INFINITY)

    cdef double usual_misfit(self, int response) noexcept nogil:
        """The lower quartile of the residuals that an exact fit leaves, in units of its rounding error."""
        cdef Py_ssize_t count = 0, i
        cdef double* sizes = self.whole.kept
        for i in range(self.rows.n):
            sizes[count] = fabs(self.whole.z[response * self.rows.n + i])
            count += sizes[count] > 1e4
        return lower_quartile(sizes, count, INFINITY)


cdef inline double lower_quartile(double* values, Py_ssize_t n, double otherwise) noexcept nogil:
    return select(values, NULL, n, 0.25 * n) if n else otherwise


cdef Py_ssize_t nonzero_sizes(Rows rows, int column, double* out, Py_ssize_t room) noexcept nogil:
    cdef Py_ssize_t count = 0, i = 0
    while i < rows.n and count < room:
        out[count] = fabs(rows.data[i * rows.width + column])
        count += out[count] > 0
        i += 1
    return count


cdef void split(Rows rows, const double* projection, double* coefficients, double* root) noexcept:
    cdef int p = rows.p, k = rows.k, i, j
    for j in range(k):
        copy(coefficients + j * p, projection, p)
        for i in range(j + 1):
            root[i * k + j] = projection[p + i]
            if i < j:
                add_scaled(coefficients + j * p, root[i * k + j], coefficients + i * p, p)
        scale(coefficients + j * p, -1 / root[j * k + j], p)
        projection += rows.width
    rows.uncentre(coefficients, coefficients, 1)
