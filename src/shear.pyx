"""The scale that best fits the residuals, as a smooth function of the shapes.

When the data cannot tell the shapes apart, they still fix the scale that goes with each: the posterior is
then a thin, curved ridge. Measuring the log scale from that curve straightens it, with a Jacobian of 1.
The curve is a cubic B-spline through a table, and need only be rough.
"""

from libc.math cimport exp, fabs, floor, isfinite, sqrt

from robust_ext._core.generator cimport Generator
from robust_ext._core.linalg cimport clip, dot
from robust_ext._core.memory cimport Arena
from robust_ext._core.vecmath cimport vector_log

cdef enum:
    NODES = 29  # along each shape
    BINS = 400
    BLOCK = 256

cdef double SPACING = 0.6  # of the nodes, in theta
cdef double BINS_PER_LOG = 8
cdef double LEAST_LOG = -3  # nearer distances share the first bin
cdef double STEP = 0.15  # of the differences in the log scale: wider than a bin, so as not to see its kinks


cdef class Shear:
    """Flat tables around `middle`, the shapes' usual theta."""

    def __init__(self, middle):
        self.n_shapes, self.arena = len(middle), Arena()
        for j in range(self.n_shapes):
            self.first[j] = middle[j] - SPACING * (NODES // 2)
        self.log_scales, self.log_widths = self.arena.doubles(self.nodes()), self.arena.doubles(self.nodes())
        self.distances, self.counts = self.arena.doubles(BINS), self.arena.doubles(BINS)
        self.work = self.arena.doubles(BINS)

    cdef int nodes(self) noexcept nogil:
        return NODES if self.n_shapes == 1 else NODES * NODES

    cdef void place(self, int node, double* shapes) noexcept nogil:
        shapes[0] = self.first[0] + SPACING * (node % NODES)
        if self.n_shapes > 1:
            shapes[1] = self.first[1] + SPACING * (node // NODES)

    cdef void tally(self, const double* distances, const double* weights, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        cdef int place
        cdef double weight
        for i in range(n):
            if i % BLOCK == 0:
                vector_log(distances + i, self.work, min(BLOCK, n - i))
            place = <int>clip((self.work[i % BLOCK] - LEAST_LOG) * BINS_PER_LOG, 0, BINS - 1)
            weight = weights[i] if weights else 1
            self.counts[place] += weight
            self.distances[place] += weight * min(distances[i], 1e100) ** 2
        for place in range(BINS):
            if self.counts[place] > 0:
                self.distances[self.n_bins] = sqrt(self.distances[place] / self.counts[place])
                self.counts[self.n_bins] = self.counts[place]
                self.n_bins += 1

    cdef double best_log_scale(
        self, Generator generator, const double* state, double volume, double log_scale
    ) noexcept nogil:
        cdef double heights[3]
        cdef double slope, curvature, step, tried
        cdef int _, i
        for _ in range(12):
            for i in range(3):
                tried = log_scale + (i - 1) * STEP
                generator.log_density(state, self.distances, exp(-tried), self.work, self.n_bins)
                heights[i] = dot(self.work, self.counts, self.n_bins) - volume * tried
            slope = (heights[2] - heights[0]) / (2 * STEP)
            curvature = (2 * heights[1] - heights[0] - heights[2]) / (STEP * STEP)
            step = clip(slope / max(curvature, 0.1 * volume), -1, 1) if isfinite(slope) else 1
            log_scale += step
            if fabs(step) < 0.03:
                break
        return clip(log_scale, -3, 6)

    cdef double at(self, const double* table, const double* shapes, double* slopes) noexcept nogil:
        cdef double basis[MOST_SHAPES][8]
        cdef int corner = spline(shapes[0] - self.first[0], basis[0]), i
        cdef double total = 0, along = 0, across = 0, row
        if self.n_shapes == 1:
            if slopes:
                slopes[0] = dot(table + corner, basis[0] + 4, 4)
            return dot(table + corner, basis[0], 4)
        corner += NODES * spline(shapes[1] - self.first[1], basis[1])
        for i in range(4):
            row = dot(table + corner + i * NODES, basis[0], 4)
            total += basis[1][i] * row
            across += basis[1][4 + i] * row
            along += basis[1][i] * dot(table + corner + i * NODES, basis[0] + 4, 4)
        if slopes:
            slopes[0], slopes[1] = along, across
        return total


cdef inline int spline(double offset, double* basis) noexcept nogil:
    """Four weights, then their derivatives, and the first of their nodes. Level beyond the table."""
    cdef double x = clip(offset / SPACING, 1, NODES - 2.000001)
    cdef double t = x - floor(x), s = 1 - t, rate = (x == offset / SPACING) / SPACING
    basis[0], basis[3] = s * s * s / 6, t * t * t / 6
    basis[1], basis[2] = 2.0 / 3 - t * t * (1 - 0.5 * t), 2.0 / 3 - s * s * (1 - 0.5 * s)
    basis[4], basis[7] = -0.5 * s * s * rate, 0.5 * t * t * rate
    basis[5], basis[6] = t * (1.5 * t - 2) * rate, s * (2 - 1.5 * s) * rate
    return <int>x - 1
