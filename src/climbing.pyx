"""Climbs to one mode.

The joint density can grow without bound where the scale vanishes around an exact fit to a few rows, though
there is no mass there. So the climb is on the density times the volume that the coefficients have at each
scale, whose summits are where the mass is. It is L-BFGS (Liu and Nocedal, 1989) in the frame of reweighted
least squares, which is renewed as the scale changes.
"""

from libc.math cimport INFINITY, fabs, isfinite, log, sqrt

from robust_ext._core.linalg cimport (
    add_scaled,
    cholesky,
    clip,
    copy,
    dot,
    invert_upper,
    multiply,
    scale,
    times_upper,
)
from robust_ext._core.memory cimport Arena
from robust_ext._core.mixture cimport Component, Mixture
from robust_ext._core.parameters cimport link
from robust_ext._core.rows cimport Rows, weight_of
from robust_ext._core.target cimport Target
from robust_ext._core.transport cimport separation

cdef enum:
    STEPS = 15  # in one frame
    FRAMES = 80

cdef double CLOSE_ENOUGH = 0.004  # squared standard deviations from the summit
cdef double LONGEST_STEP = 2  # in a log scale or a shape


cdef class Climber:
    def __init__(self, Target target):
        cdef int d = target.size
        cdef Rows rows = target.rows
        self.target, self.parameters, self.size, self.arena = target, target.parameters, d, Arena()
        self.rows = rows
        self.frame, self.prior_precision = self.arena.doubles(d * d), self.arena.doubles(d * d)
        self.matrix, self.probes = self.arena.doubles(d * d), self.arena.doubles(d * (5 * d + 1))
        self.tilt = self.arena.doubles(rows.k)
        self.z = self.arena.doubles(rows.k * rows.n)
        self.distances, self.weights = self.arena.doubles(rows.n), self.arena.doubles(rows.n)
        self.gram = self.arena.doubles(rows.width * rows.width)
        self.values = self.arena.doubles(3 * d)
        self.work = self.arena.doubles(self.parameters.work_size + rows.k * rows.width)
        self.history = self.arena.doubles((2 * STEPS + 6) * d)
        self.informative = self.parameters.prior_precision(self.prior_precision, self.work)

    cdef int climb(self, double* theta, Mixture known, const double* heights) except -1 nogil:
        cdef int turn, outcome = FAILED
        # A rough start fits badly, and free shapes would flee to the tails that suit a bad fit.
        self.holding_shapes = self.parameters.n_shapes > 0
        for turn in range(FRAMES):
            if not self.set_frame(theta):
                break
            outcome = self.ascend(theta, known, heights)
            if self.holding_shapes and (outcome == SUMMIT or (outcome == STALE and turn > 5)):
                self.holding_shapes, outcome = False, STALE
            if outcome != STALE:
                break
        self.holding_shapes = False
        return SUMMIT if outcome == STALE else outcome

    cdef double lift(self, const double* theta, double* gradient) noexcept nogil:
        cdef int first = self.parameters.first_scale, j
        cdef double total = 0, slope
        self.parameters.unpack(theta, self.values, self.values + self.size)
        for j in range(self.parameters.n_scales):
            total += self.tilt[j] * log(self.values[first + j])
            total += self.parameters.log_width(theta, self.tilt[j], gradient)
            if gradient:
                slope = self.tilt[j] * self.values[self.size + first + j] / self.values[first + j]
                gradient[first + j] += slope
                self.parameters.pull_shear(theta, slope, gradient)
        return total

    cdef int probe(self, const double* theta, double* value, double* gradient) except -1 nogil:
        """The objective, and its gradient in the frame."""
        self.target.evaluate(theta, 1, value, gradient)
        value[0] += self.lift(theta, gradient)
        times_upper(gradient, 1, self.size, self.frame, False)
        if not isfinite(value[0] + dot(gradient, gradient, self.size)):
            value[0] = -INFINITY
        return 0

    cdef int ascend(self, double* theta, Mixture known, const double* heights) except -1 nogil:
        cdef int d = self.size, first_scale = self.parameters.first_scale, pairs = 0, step, j, _
        cdef double* gradient = self.history
        cdef double* direction = gradient + d
        cdef double* move = direction + d
        cdef double* trial = move + d
        cdef double* trial_gradient = trial + d
        cdef double* origin = trial_gradient + d
        cdef double* steps = origin + d
        cdef double* changes = steps + STEPS * d
        cdef double value, trial_value, slope, length, stride = 1, curvature, drift
        cdef int outcome = STALE
        copy(origin, theta, d)
        self.probe(theta, &value, gradient)
        if value == -INFINITY:
            return FAILED
        for step in range(STEPS):
            if known is not None and self.in_basin(theta, value, known, heights):
                return KNOWN
            quasi_newton(gradient, direction, steps, changes, pairs, d, stride)
            slope = dot(gradient, direction, d)
            if not slope > (1 if self.holding_shapes else CLOSE_ENOUGH):
                outcome = SUMMIT
                break
            copy(move, direction, d)
            times_upper(move, 1, d, self.frame, True)
            length = 1
            for j in range(d):
                if self.parameters.low[j] > -INFINITY or self.parameters.high[j] < INFINITY:
                    length = min(length, LONGEST_STEP / fabs(move[j]))
            for _ in range(25):
                copy(trial, theta, d)
                add_scaled(trial, length, move, d)
                self.probe(trial, &trial_value, trial_gradient)
                if trial_value >= value + 1e-3 * length * slope or length * slope < 0.1 * CLOSE_ENOUGH:
                    break
                length *= clip(0.5 * length * slope / (length * slope - (trial_value - value)), 0.1, 0.6)
            if not trial_value > value + 0.05 * CLOSE_ENOUGH:  # a kink, or rounding error
                outcome = SUMMIT if step == 0 or pairs > 0 else STALE
                break
            for j in range(d):
                steps[pairs * d + j] = length * direction[j]
                changes[pairs * d + j] = gradient[j] - trial_gradient[j]
            curvature = dot(steps + pairs * d, changes + pairs * d, d)
            if curvature > 1e-3 * length * slope:
                stride = curvature / dot(changes + pairs * d, changes + pairs * d, d)
                pairs += 1
            else:
                stride *= 3
            value = trial_value
            copy(theta, trial, d)
            copy(gradient, trial_gradient, d)
            drift = 0
            for j in range(first_scale, d):
                drift = max(
                    drift, fabs(theta[j] - origin[j]) * (1 if j < self.parameters.first_shape else 0.5)
                )
            if drift > 0.7:
                break
        self.height = value - self.lift(theta, NULL)
        return outcome

    cdef bint in_basin(
        self, const double* theta, double value, Mixture known, const double* heights
    ) noexcept nogil:
        """Close to a known mode; or, with many rows, a similar fit where its quadratic still holds."""
        cdef const Component* mode
        cdef double square, drop
        cdef int c
        for c in range(known.count):
            mode = known.components + c
            square = separation(theta, mode.map.centre, mode.map.inverse, self.size, self.work)
            if square < max(1, 0.1 * self.size, 0.1 * self.rows.total):
                drop = heights[c] + self.lift(mode.map.centre, NULL) - value
                if drop > -0.5 if square < max(1, 0.1 * self.size) else 0.35 < drop / square < 0.75:
                    return True
        return False

    cdef double rejected_share(self) noexcept nogil:
        cdef double total = 0, limit = 2 + sqrt(self.rows.k)
        cdef Py_ssize_t i
        for i in range(self.rows.n):
            total += (self.distances[i] > limit) * weight_of(self.rows, i)
        return total / self.rows.total

    cdef int weigh_rows(self, const double* values) except -1 nogil:
        """The weights of reweighted least squares, kept off the poles and zeros that some families have."""
        cdef double* projection = self.work + self.parameters.work_size
        cdef double smoothing = 0.3 * self.rows.k, near = sqrt(smoothing), typical = sqrt(self.rows.k)
        cdef Py_ssize_t main = self.rows.n_main, i
        if not self.target.generator.bind(values + self.parameters.first_shape, self.target.states):
            return False
        self.parameters.project(values, projection, self.work)
        self.rows.measure(projection, self.z, self.distances)
        for i in range(self.rows.n):
            self.weights[i] = sqrt(min(self.distances[i], 1e150) ** 2 + smoothing)
        self.target.generator.weight(self.target.states, self.weights, 1, self.weights, main)
        if main < self.rows.n:
            self.target.contaminant.weight(
                self.target.contaminant_state, self.weights + main, 1, self.weights + main, self.rows.n - main
            )
        self.target.generator.weight(self.target.states, &near, 1, &near, 1)
        self.target.generator.weight(self.target.states, &typical, 1, &typical, 1)
        self.central_weight = max(near, typical, 0.05)
        for i in range(self.rows.n):
            self.weights[i] = weight_of(self.rows, i) * clip(
                self.weights[i], 0.01 * self.central_weight / (1 + self.distances[i] ** 2), 1e12
            )
        self.rows.gram(self.weights, NULL, self.gram, self.target.workers)
        self.target.spent += self.rows.n * (5 + 0.04 * self.rows.width ** 2) + 0.1 * self.size ** 3 + 1000
        return True

    cdef int set_frame(self, const double* theta) except -1 nogil:
        cdef int d = self.size, p = self.rows.p, k = self.rows.k, m = p * k, a, b, i, j, _
        cdef double* slopes = self.values + d
        cdef double* root = self.work
        cdef double* precision = self.matrix
        cdef double entry, ridge = 1e-14 * d
        self.parameters.unpack(theta, self.values, slopes)
        if not self.weigh_rows(self.values):
            return False
        copy(precision, self.prior_precision, d * d)
        self.parameters.root(self.values, root)
        for a in range(k):
            for b in range(a, k):
                entry = dot(root + a * k, root + b * k, k)
                for i in range(p):
                    for j in range(i if a == b else 0, p):
                        precision[(a * p + i) * d + b * p + j] += (
                            entry * self.gram[min(i, j) * self.rows.width + max(i, j)]
                        )
        invert_upper(root, k)
        for j in range(self.parameters.n_scales):
            entry = self.rows.total / self.values[self.parameters.first_scale + j] ** 2
            precision[(self.parameters.first_scale + j) * (d + 1)] = 1.4 * entry
            for a in range(j):
                for b in range(a, j):
                    for i in range(a + 1):
                        precision[link(self.parameters, a, j) * d + link(self.parameters, b, j)] += (
                            entry * root[i * k + a] * root[i * k + b]
                        )
        for i in range(d):
            for j in range(i, d):
                precision[i * d + j] *= slopes[i] * slopes[j]
            if self.parameters.low[i] > -INFINITY or self.parameters.high[i] < INFINITY:
                precision[i * d + i] += 0.5
            if i >= self.parameters.first_shape:
                precision[i * d + i] += 1e30 if self.holding_shapes else 0.03 * self.rows.total
        for _ in range(5):
            copy(self.frame, precision, d * d)
            for i in range(d):
                self.frame[i * d + i] *= 1 + ridge
            if cholesky(self.frame, d):
                break
            ridge *= 100
        else:
            return False
        invert_upper(self.frame, d)

        self.free_share = 1
        if self.informative:  # 1 - tr(covariance * prior precision) / m
            multiply(False, True, m, m, d, self.frame, d, self.frame, d, 0, precision, d)
            for i in range(m):
                for j in range(i, m):
                    entry = self.prior_precision[i * d + j] * slopes[i] * slopes[j]
                    self.free_share -= (1 + (i < j)) * precision[i * d + j] * entry / m
            self.free_share = clip(self.free_share, 0, min(1, self.rows.total / p))
        for j in range(k):
            self.tilt[j] = self.free_share * p + 2 * j + 1 - k
        return True


cdef void quasi_newton(
    const double* gradient, double* out, const double* steps, const double* changes,
    int pairs, int d, double stride,
) noexcept nogil:
    cdef double first[STEPS]
    cdef double products[STEPS]
    cdef int i
    copy(out, gradient, d)
    for i in range(pairs - 1, -1, -1):
        products[i] = dot(steps + i * d, changes + i * d, d)
        first[i] = dot(steps + i * d, out, d) / products[i]
        add_scaled(out, -first[i], changes + i * d, d)
    scale(out, stride, d)
    for i in range(pairs):
        add_scaled(out, first[i] - dot(changes + i * d, out, d) / products[i], steps + i * d, d)
