"""The parameters of a model: their three forms, and their joint prior.

The scatter is held as a chain of regressions (Pourahmadi, 1999), whose posterior is close to normal.
"""

from libc.math cimport INFINITY, M_LN2, M_PI, M_SQRT1_2, erfc, exp, fabs, isfinite, log, sqrt

from robust_ext._core.linalg cimport (
    add_gram,
    add_scaled,
    cholesky,
    copy,
    dot,
    fill,
    invert_upper,
    log_determinant,
    scale,
    times_upper,
)
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.priors cimport Scalar, ScalarPriors
from robust_ext._core.rows cimport Rows
from robust_ext._core.shear cimport MOST_SHAPES
from robust_ext._core.scipy_special cimport ndtri

# A shape between two bounds is often barely held by the data. A probit makes a flat density normal; this
# factor gives it the units of a logit.
cdef double PROBIT = 0.55


cdef class Parameters:
    """Without `known_root` the scatter S is learned, its conditional scales staying above `floor`, with

        log p(S) = determinant_power log|S| - tr(wishart / S) / 2 + scale_power sum(log s) + log p(s),

    s being the roots of its diagonal and p(s) `scale_priors`, if any. `log_constant` completes the
    joint normal's and the scatter's densities.
    """

    def __init__(
        self, Rows rows, ScalarPriors coefficient_priors, ScalarPriors shape_priors, *,
        joint_mean=None, joint_root=None, known_root=None, floor=None, ScalarPriors scale_priors=None,
        wishart=None, double determinant_power=0, double scale_power=0, double log_constant=0,
    ):
        cdef int k = rows.k, i
        self.rows, self.arena = rows, Arena()
        self.coefficient_priors, self.shape_priors = coefficient_priors, shape_priors
        self.scale_priors = scale_priors
        self.owner = joint_mean, joint_root, known_root, wishart
        self.joint_mean, self.joint_root = start(joint_mean), start(joint_root)
        self.known_root, self.wishart = start(known_root), start(wishart)
        self.determinant_power, self.scale_power = determinant_power, scale_power
        self.log_constant = log_constant
        self.n_coefficients, self.n_shapes = rows.p * k, shape_priors.size
        self.n_scales = 0 if self.known_root else k
        self.first_scale = self.n_coefficients + self.n_scales * (k - 1) // 2
        self.first_shape = self.first_scale + self.n_scales
        self.size = self.first_shape + self.n_shapes
        self.work_size = 3 * self.size + 3 * k * (k + 1)
        if coefficient_priors.size != self.n_coefficients:
            raise ValueError("there must be one prior for each coefficient")
        if self.known_root:
            self.known_log_determinant = log_determinant(self.known_root, k)

        self.low, self.high = self.arena.doubles(self.size), self.arena.doubles(self.size)
        fill(self.low, -INFINITY, self.size)
        fill(self.high, INFINITY, self.size)
        take_bounds(self, coefficient_priors, 0)
        take_bounds(self, shape_priors, self.first_shape)
        if self.n_scales == 1 and scale_priors is not None:
            take_bounds(self, scale_priors, self.first_scale)
        for i in range(self.n_scales):
            self.low[self.first_scale + i] = max(self.low[self.first_scale + i], <double>floor[i])

    cdef double unpack(self, const double* theta, double* values, double* slopes) noexcept nogil:
        cdef double log_jacobian = 0, low, high, slope, bend, small, near, t
        cdef double shift = self.sheared(theta)
        cdef int i
        for i in range(self.size):
            low, high = self.low[i], self.high[i]
            t = theta[i] + shift if self.first_scale <= i < self.first_shape else theta[i]
            if low == -INFINITY and high == INFINITY:
                values[i], slope, bend = t, 1, 0
            elif low == -INFINITY or high == INFINITY:
                slope, bend = exp(t) if high == INFINITY else -exp(t), 1
                values[i] = slope + (low if high == INFINITY else high)
                log_jacobian += t
            elif i >= self.first_shape:
                near = 0.5 * erfc(M_SQRT1_2 * PROBIT * fabs(t))
                values[i] = low + (high - low) * near if t < 0 else high - (high - low) * near
                bend = -PROBIT * PROBIT * t
                slope = (high - low) * PROBIT / sqrt(2 * M_PI) * exp(0.5 * bend * t)
                log_jacobian += log(slope)
            else:
                small = exp(-fabs(t))
                near = small / (1 + small)
                values[i] = low + (high - low) * near if t < 0 else high - (high - low) * near
                slope = (high - low) * near * (1 - near)
                bend = 1 - 2 * near if t < 0 else 2 * near - 1
                log_jacobian += log(slope)
            if slopes:
                slopes[i], slopes[self.size + i] = slope, bend
        return log_jacobian

    cdef bint pack(self, const double* values, double* theta) noexcept nogil:
        cdef bint inside = True
        cdef double low, high, above, below, inset
        cdef int i
        for i in range(self.size):
            low, high = self.low[i], self.high[i]
            above, below = values[i] - low, high - values[i]
            if not (above > 0 and below > 0):
                inside = False
                inset = 0.05 * min(high - low, max(fabs(values[i]), fabs(low if above <= 0 else high)))
                inset = inset if inset > 0 else 0.05 * min(high - low, 1)
                above, below = (inset, high - low - inset) if above <= 0 else (high - low - inset, inset)
            if low == -INFINITY:
                theta[i] = values[i] if high == INFINITY else log(below)
            elif i >= self.first_shape and high < INFINITY:
                theta[i] = ndtri(min(above, below) / (high - low)) / PROBIT * (1 if above < below else -1)
            else:
                theta[i] = log(above) if high == INFINITY else log(above / below)
        cdef double shift = self.sheared(theta)
        for i in range(self.first_scale, self.first_shape):
            theta[i] -= shift
        return inside

    cdef double sheared(self, const double* theta) noexcept nogil:
        return 0 if self.shear is None else self.shear.at(
            self.shear.log_scales, theta + self.first_shape, NULL
        )

    cdef void pull_shear(self, const double* theta, double in_scales, double* gradient) noexcept nogil:
        cdef double slopes[MOST_SHAPES]
        if self.shear is not None:
            self.shear.at(self.shear.log_scales, theta + self.first_shape, slopes)
            add_scaled(gradient + self.first_shape, in_scales, slopes, self.n_shapes)

    cdef double log_width(self, const double* theta, double power, double* gradient) noexcept nogil:
        cdef double slopes[MOST_SHAPES]
        if self.shear is None:
            return 0
        cdef double value = self.shear.at(self.shear.log_widths, theta + self.first_shape, slopes)
        if gradient:
            add_scaled(gradient + self.first_shape, power, slopes, self.n_shapes)
        return power * value

    cdef void report(self, const double* values, double* draw, double* work) noexcept nogil:
        cdef int k = self.n_scales, i, j
        cdef double* scales = draw + self.n_coefficients
        cdef double* correlation = scales + k
        self.rows.uncentre(values, draw, 1)
        copy(scales, values + self.n_coefficients, self.size - self.n_coefficients)
        if k > 1:
            self.root(values, work)
            invert_upper(work, k)
            for i in range(k):
                scales[i] = sqrt(column_product(work, k, i, i))
            for i in range(k):
                for j in range(i + 1, k):
                    correlation[0] = column_product(work, k, i, j) / scales[i] / scales[j]
                    correlation += 1

    cdef bint read(self, const double* draw, double* values, double* work) noexcept nogil:
        cdef int k = self.n_scales, i, j
        cdef const double* scales = draw + self.n_coefficients
        cdef const double* correlation = scales + k
        for i in range(k):
            if not scales[i] > 0:
                return False
            work[i * k + i] = 1
            for j in range(i + 1, k):
                work[i * k + j] = correlation[0]
                correlation += 1
        if k > 1 and not cholesky(work, k):
            return False
        invert_upper(work, k)
        for i in range(k):
            scale(work + i * k, 1 / scales[i], k)
        self.assemble(draw, work, values)
        copy(values + self.first_shape, draw + self.first_shape, self.n_shapes)
        return True

    cdef void assemble(self, const double* coefficients, const double* root, double* values) noexcept nogil:
        cdef int k = self.n_scales, i, j
        self.rows.uncentre(coefficients, values, -1)
        for j in range(k):
            values[self.first_scale + j] = 1 / root[j * k + j]
            for i in range(j):
                values[link(self, i, j)] = -root[i * k + j] / root[j * k + j]
        for i in range(self.n_shapes):
            values[self.first_shape + i] = self.shape_priors.entries[i].typical

    cdef void root(self, const double* values, double* out) noexcept nogil:
        cdef int k = self.rows.k, i, j
        if self.known_root:
            copy(out, self.known_root, k * k)
            return
        for j in range(k):
            out[j * k + j] = 1 / values[self.first_scale + j]
            for i in range(j):
                out[i * k + j], out[j * k + i] = -values[link(self, i, j)] * out[j * k + j], 0

    cdef double project(self, const double* values, double* projection, double* work) noexcept nogil:
        cdef int k = self.rows.k, p = self.rows.p, i, j, c
        self.root(values, work)
        for j in range(k):
            for c in range(p):
                projection[c] = -work[j * k + j] * values[j * p + c]
            for i in range(j):
                add_scaled(projection, -work[i * k + j], values + i * p, p)
            for i in range(k):
                projection[p + i] = work[i * k + j]
            projection += p + k
        return self.known_log_determinant if self.known_root else log_determinant(work, k)

    cdef void pull_back(
        self, const double* values, const double* pull, double* gradient, double* work
    ) noexcept nogil:
        cdef int k = self.rows.k, p = self.rows.p, i, j
        cdef double in_root
        self.root(values, work)
        for j in range(k):
            for i in range(j + 1):
                add_scaled(gradient + i * p, -work[i * k + j], pull, p)
                if self.n_scales:
                    in_root = (pull[p + i] - dot(pull, values + i * p, p)) * work[j * k + j]
                    gradient[self.first_scale + j] -= in_root * work[i * k + j]
                    if i < j:
                        gradient[link(self, i, j)] -= in_root
            pull += p + k

    cdef double log_prior(
        self, const double* values, double log_root, double* gradient, double* pull, double* work
    ) noexcept nogil:
        cdef int m = self.n_coefficients, p = self.rows.p, j
        cdef double total = self.log_constant
        if gradient:
            fill(gradient, 0, self.size)
        if self.joint_root or not self.coefficient_priors.flat:
            self.rows.uncentre(values, work, 1)
            total += self.coefficient_priors.log_density(work, gradient, work + m)
        if self.joint_root:
            add_scaled(work, -1, self.joint_mean, m)
            times_upper(work, 1, m, self.joint_root, True)
            total -= 0.5 * dot(work, work, m)
            if gradient:
                times_upper(work, 1, m, self.joint_root, False)
                add_scaled(gradient, -1, work, m)
        for j in range(self.rows.k if gradient and p else 0):
            add_scaled(gradient + j * p + 1, -gradient[j * p], self.rows.centre + 1, p - 1)
        if self.n_shapes:
            total += self.shape_priors.log_density(
                values + self.first_shape, gradient + self.first_shape if gradient else NULL, work
            )
        if self.n_scales:
            total += self.scatter_prior(values, log_root, gradient, pull, work)
        return total

    cdef double scatter_prior(
        self, const double* values, double log_root, double* gradient, double* pull, double* work
    ) noexcept nogil:
        cdef int k = self.n_scales, p = self.rows.p, i, j, c
        cdef const double* conditional = values + self.first_scale
        cdef double* factor = work
        cdef double* scales = factor + k * k
        cdef double* slopes = scales + k
        cdef const Scalar* prior
        cdef double product, total = k * M_LN2
        # The Jacobian from S to the values is 2^k times each conditional scale to the power 2(k - j) - 1.
        cdef double power = 2 * self.determinant_power + 1
        total -= power * log_root
        for j in range(k):
            if j < k - 1:
                total += 2 * (k - 1 - j) * log(conditional[j])
            if gradient:
                gradient[self.first_scale + j] += (power + 2 * (k - 1 - j)) / conditional[j]
        if self.wishart == NULL and self.scale_priors is None:
            return total

        self.root(values, factor)
        for j in range(k if self.wishart else 0):
            for i in range(j + 1):
                product = 0
                for c in range(j + 1):
                    product += self.wishart[i * k + c] * factor[c * k + j]
                total -= 0.5 * factor[i * k + j] * product
                if gradient:
                    pull[j * (p + k) + p + i] -= product
        if self.scale_priors is None:
            return total

        invert_upper(factor, k)
        for i in range(k):
            scales[i] = sqrt(column_product(factor, k, i, i)) if i else conditional[0]
            prior = self.scale_priors.entries + i
            if not (prior.low <= scales[i] <= prior.high and isfinite(scales[i])):
                return -INFINITY
            total += self.scale_power * (log(scales[i]) if k > 1 else -log_root)
        total += self.scale_priors.log_density(scales, slopes if gradient else NULL, slopes + k)
        for c in range(k if gradient else 0):
            slopes[c] = (slopes[c] + self.scale_power / scales[c]) / scales[c]
            for i in range(c + 1):
                product = slopes[c] * column_product(factor, k, i, c)
                for j in range(i, c + 1):
                    pull[j * (p + k) + p + i] -= product * factor[j * k + c]
        return total

    cdef bint prior_precision(self, double* out, double* work) noexcept nogil:
        cdef int m = self.n_coefficients, p = self.rows.p, d = self.size, i, j
        cdef double precision
        cdef bint informative = False
        fill(out, 0, d * d)
        for i in range(m):
            precision = self.coefficient_priors.entries[i].precision
            informative = informative or precision > 0 or self.joint_root != NULL
            if self.joint_root or (precision > 0 and i % p == 0):
                fill(work, 0, d)
                if self.joint_root:
                    copy(work, self.joint_root + i * m, m)
                else:
                    work[i] = sqrt(precision)
                for j in range(self.rows.k):
                    add_scaled(work + j * p + 1, -work[j * p], self.rows.centre + 1, p - 1)
                add_gram(work, 1, d, out)
            else:
                out[i * d + i] += precision
        return informative


cdef void take_bounds(Parameters parameters, ScalarPriors priors, int first) noexcept:
    cdef int i
    for i in range(priors.size):
        parameters.low[first + i], parameters.high[first + i] = priors.entries[i].low, priors.entries[i].high


cdef inline double column_product(const double* upper, int k, int i, int j) noexcept nogil:
    """Entry (i, j) of U'U, for i <= j."""
    cdef double total = 0
    cdef int row
    for row in range(i + 1):
        total += upper[row * k + i] * upper[row * k + j]
    return total
