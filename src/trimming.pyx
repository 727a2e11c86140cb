"""Concentration steps (Rousseeuw and Van Driessen, 1999 and 2006): least trimmed squares for one response,
and the minimum covariance determinant of the residuals for several."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, log, sqrt

from robust_ext._core.linalg cimport add_scaled, cholesky, copy, fill, invert_upper, scale
from robust_ext._core.memory cimport Arena
from robust_ext._core.rows cimport Rows, weight_of
from robust_ext._core.selection cimport select
from robust_ext._core.scipy_special cimport gammainc, gammaincinv
from robust_ext._core.workers cimport Workers

cdef double RIDGE = 1e-13  # leaves a direction that the kept rows do not determine where it was
cdef double ROUNDING = 64 * DBL_EPSILON
cdef double[4] REWEIGHTING_SHARES = [0.9, 0.9, 0.975, 0.995]  # of normal rows, inside each step's limit


cdef class Trimmer:
    """The caller sets `typical`."""

    def __init__(self, Rows rows, Workers workers):
        cdef double q = rows.width
        self.rows, self.workers, self.arena = rows, workers, Arena()
        self.z = self.arena.doubles(rows.k * rows.n)
        self.distances, self.kept = self.arena.doubles(rows.n), self.arena.doubles(rows.n)
        self.scratch = self.arena.doubles(rows.n if rows.weights else 0)
        self.gram = self.arena.doubles(rows.width * rows.width)
        self.previous = self.arena.doubles(rows.k * rows.width)
        self.sizes = self.arena.doubles(rows.width + rows.k)
        self.exact = <bint*>self.arena.take(rows.k * sizeof(bint))
        self.step_cost = 700 + rows.n * (6 + 0.4 * q + 0.03 * q * q) + 20 * q * q + 0.03 * q * q * q

    cdef void cover(self, double fraction) noexcept nogil:
        """Keep the rows that any fit can match, and this fraction of the others."""
        cdef double spare = max(self.rows.total - self.rows.p - self.rows.k + 1, 0)
        self.share = 1 - (1 - fraction) * max(spare - 1, 0) / self.rows.total
        self.share_radius = radius(self.rows.k, fraction)

    cdef void restart(self, double* projection) noexcept nogil:
        """Zero coefficients."""
        cdef int j
        fill(projection, 0, self.rows.k * self.rows.width)
        for j in range(self.rows.k):
            projection[j * self.rows.width + self.rows.p + j] = 1 / self.typical[self.rows.p + j]
        self.rows.measure(projection, self.z, self.distances)

    cdef void keep_all(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.rows.n):
            self.kept[i] = weight_of(self.rows, i)

    cdef double keep_nearest(self, double share) noexcept nogil:
        """Keep this share of the weight, by `distances`, and return the largest distance kept."""
        cdef Py_ssize_t n = self.rows.n, i
        copy(self.kept, self.distances, n)
        if self.rows.weights:
            copy(self.scratch, self.rows.weights, n)
        cdef double cut = select(
            self.kept, self.scratch if self.rows.weights else NULL, n, share * self.rows.total - 1e-9
        )
        for i in range(n):
            self.kept[i] = (self.distances[i] <= cut) * weight_of(self.rows, i)
        return cut

    cdef void trim(self, double* projection) noexcept nogil:
        """Keep the nearest rows, and rescale so that the last is where a normal sample would have it."""
        cdef Py_ssize_t n = self.rows.n
        self.rows.measure(projection, self.z, self.distances)
        cdef double cut = self.keep_nearest(self.share)
        if 1e-100 < cut < INFINITY:
            scale(projection, self.share_radius / cut, self.rows.k * self.rows.width)
            scale(self.z, self.share_radius / cut, self.rows.k * n)
            scale(self.distances, self.share_radius / cut, n)

    cdef int refit(self, double* projection) except -1 nogil:
        """Weighted least squares, on the residuals, so that each step also mends the last one's rounding."""
        cdef int p = self.rows.p, k = self.rows.k, q = p + k, c, i, j
        cdef double total = 0, noise, unit
        cdef Py_ssize_t row
        for row in range(self.rows.n):
            total += self.kept[row]
        self.rows.gram(self.kept, self.z, self.gram, self.workers)
        unit = sqrt(self.gram[0] / total)
        for j in range(k):
            self.sizes[q + j] = max(sqrt(self.gram[(p + j) * (q + 1)]), 1)
        for c in range(q):
            self.sizes[c] = fabs(self.rows.centre[c]) * unit + (
                sqrt(self.gram[c * q + c] / total) if c < p else self.typical[c]
            )
            self.gram[c * q + c] += RIDGE * q * (
                self.gram[c * q + c] + (self.typical[c] ** 2 if c < p else 1)
            )
        if not cholesky(self.gram, q):
            return False
        invert_upper(self.gram, q)
        copy(self.previous, projection, k * q)
        self.shrinkage = 1
        for j in range(k):
            fill(projection, 0, q)
            for c in range(p):
                projection[c] = self.gram[c * q + p + j]
            for i in range(j + 1):
                add_scaled(projection, self.gram[(p + i) * q + p + j], self.previous + i * q, q)
            noise = 0
            for c in range(q):
                noise += ROUNDING * self.sizes[c] * fabs(projection[c]) * sqrt(total)
            self.exact[j] = noise >= 1
            self.shrinkage = min(self.shrinkage, 1 / (self.gram[(p + j) * (q + 1)] * self.sizes[q + j]))
            scale(projection, sqrt(total) / max(noise, 1), q)
            projection += q
        return True

    cdef int concentrate(self, double* projection, int steps, double* tightness) except -1 nogil:
        """From a trimmed state to another. `tightness` is minus the log spread of the rows kept."""
        cdef int _, j
        cdef double before
        for _ in range(steps):
            before, tightness[0] = tightness[0], -INFINITY
            if not self.refit(projection):
                break
            tightness[0] = 0
            for j in range(self.rows.k):
                tightness[0] += log(projection[j * self.rows.width + self.rows.p + j])
            if not isfinite(tightness[0]):
                tightness[0] = -INFINITY
                break
            self.trim(projection)
            if fabs(tightness[0] - before) < 1e-3:
                break
        return 0

    cdef int reweight(self, double* projection) except -1 nogil:
        """Least squares on all the rows that a trimmed fit does not reject.

        At first the rejected rows keep a trace of weight: enough to fit a category that has no others. The
        limit starts tight, because many outliers inflate the trimmed fit's scale.
        """
        cdef int k = self.rows.k, step
        cdef double limit, ratio, total, kept_variance
        cdef Py_ssize_t i
        self.trim(projection)
        for step in range(4):
            limit, total = radius(k, REWEIGHTING_SHARES[step]), 0
            for i in range(self.rows.n):
                ratio = limit / self.distances[i]
                self.kept[i] = weight_of(self.rows, i) * (
                    1 if ratio >= 1 else 1e-3 * ratio * ratio if step == 0 else 0
                )
                total += self.kept[i]
            if total <= self.rows.p or not self.refit(projection):
                break
            if step == 0:
                self.trim(projection)
                continue
            kept_variance = gammainc(0.5 * k + 1, 0.5 * limit * limit) / REWEIGHTING_SHARES[step]
            scale(projection, sqrt(kept_variance * (1 - self.rows.p / total)), k * self.rows.width)
            self.rows.measure(projection, self.z, self.distances)
        return 0


cdef inline double radius(int k, double share) noexcept nogil:
    """Of the ball that holds this share of a standard normal in k dimensions."""
    return sqrt(2 * gammaincinv(0.5 * k, share))
