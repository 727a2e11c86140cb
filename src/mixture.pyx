"""The proposal: a mixture of transported t's, each with a defensive Cauchy (Hesterberg, 1995)."""

from libc.math cimport INFINITY, M_PI, log, sqrt
from numpy.random cimport bitgen_t

from robust_ext._core.linalg cimport (
    add_scaled,
    copy,
    dot,
    fill,
    invert_upper,
    log_determinant,
    scale,
    times_upper,
)
from robust_ext._core.memory cimport Arena
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.randomness cimport choose, gamma, normals, uniform
from robust_ext._core.scipy_special cimport gammaln
from robust_ext._core.transport cimport MOST_BENDS, Transport, backward, forward
from robust_ext._core.vecmath cimport vector_exp, vector_log

cdef double DEFENSIVE_WIDTH = 1.5


cdef class Mixture:
    def __init__(self, Parameters parameters):
        cdef int size = parameters.size
        self.size, self.fast, self.block = size, parameters.n_coefficients, 128
        self.n_bends = min(MOST_BENDS, parameters.n_shapes + (parameters.n_scales == 1))
        self.arena = Arena()
        self.points = self.arena.doubles(self.block * size)
        self.terms = self.arena.doubles(2 * MOST_COMPONENTS * self.block)
        self.work = self.arena.doubles(5 * self.block)
        self.labels = self.arena.indices(2 * self.block)
        self.defensive = 0.02

    cdef Component* add(self, const Component* original) except NULL nogil:
        cdef int d = self.size
        cdef Component* component = self.components + self.count
        cdef Transport* t = &component.map
        if t.centre == NULL:
            t.size, t.fast, t.n_bends = d, self.fast, self.n_bends
            t.centre = self.arena.doubles(map_size(d) + d * d)
            t.widening = t.centre + d
            t.bends = t.widening + d
            t.frame = t.bends + MOST_BENDS * d
            t.inverse = t.frame + d * d
        self.count += 1
        if original:
            copy(t.centre, original.map.centre, map_size(d))
            t.floor_share = original.map.floor_share
            component.df, component.weight = original.df, original.weight
        return component

    cdef int refresh(self, Component* component) except -1 nogil:
        cdef Transport* t = &component.map
        cdef int d = self.size, fast = self.fast, tail, other
        cdef double* direction = self.points
        cdef double* earlier
        cdef double before
        copy(t.inverse, t.frame, d * d)
        invert_upper(t.inverse, d)
        t.log_determinant = log_determinant(t.frame, d)
        if self.n_tails and t.tail_df == NULL:
            t.tail_df = self.arena.doubles(self.n_tails * (1 + fast))
            t.tail_directions = t.tail_df + self.n_tails
        t.n_tails = 0
        for tail in range(self.n_tails):
            copy(direction, self.tail_directions + tail * d, d)
            times_upper(direction, 1, d, t.inverse, True)
            before = dot(direction, direction, fast)
            for other in range(t.n_tails):
                earlier = t.tail_directions + other * fast
                add_scaled(direction, -dot(direction, earlier, fast), earlier, fast)
            if dot(direction, direction, fast) > 0.3 * before:
                scale(direction, 1 / sqrt(dot(direction, direction, fast)), fast)
                copy(t.tail_directions + t.n_tails * fast, direction, fast)
                t.tail_df[t.n_tails] = self.tail_df[tail]
                t.n_tails += 1
        return 0

    cdef void normalise(self) noexcept nogil:
        cdef double total = 0
        cdef int c
        for c in range(self.count):
            total += self.components[c].weight
        for c in range(self.count):
            self.components[c].weight /= total

    cdef int pick(self, bitgen_t* stream) noexcept nogil:
        cdef double weights[MOST_COMPONENTS]
        cdef int c
        for c in range(self.count):
            weights[c] = self.components[c].weight
        return choose(stream, weights, self.count)

    cdef double cost(self) noexcept nogil:
        """Rough nanoseconds to draw a point and find its density."""
        return 25 + 6 * self.size + (1 + self.count) * (
            10 + self.size * (2 + 0.04 * self.size + self.n_tails) + 40 * self.n_tails
        )

    cdef void draw(self, bitgen_t* stream, double* theta, Py_ssize_t m) noexcept nogil:
        cdef Py_ssize_t first = 0
        while first < m:
            self.draw_block(stream, theta + first * self.size, min(self.block, m - first))
            first += self.block

    cdef void draw_block(self, bitgen_t* stream, double* theta, int m) noexcept nogil:
        cdef int d = self.size, i, c, count
        cdef Py_ssize_t* places = self.labels + self.block
        cdef const Component* component
        cdef double* point
        for i in range(m):
            self.labels[i] = self.pick(stream)
            if uniform(stream) < self.defensive:
                point, component = theta + i * d, self.components + self.labels[i]
                self.labels[i] = -1
                draw_t(stream, point, d, 1, DEFENSIVE_WIDTH)
                times_upper(point, 1, d, component.map.frame, True)
                add_scaled(point, 1, component.map.centre, d)
        for c in range(self.count):
            count = 0
            for i in range(m):
                if self.labels[i] == c:
                    draw_t(stream, self.points + count * d, d, self.components[c].df, 1)
                    places[count] = i
                    count += 1
            if count:
                forward(&self.components[c].map, self.points, count, self.work, self.work + self.block)
            for i in range(count):
                copy(theta + places[i] * d, self.points + i * d, d)

    cdef void log_density(
        self, const double* theta, Py_ssize_t m, double* out, double* shares
    ) noexcept nogil:
        cdef Py_ssize_t first = 0
        while first < m:
            self.density_block(
                theta + first * self.size, min(self.block, m - first), out + first,
                shares + first * self.count if shares else NULL,
            )
            first += self.block

    cdef void density_block(self, const double* theta, int m, double* out, double* shares) noexcept nogil:
        cdef int d = self.size, i, c
        cdef const Component* component
        cdef double* main
        cdef double* wide
        cdef double* log_jacobians = self.work
        cdef double* total = self.work
        cdef double df, main_constant, wide_constant
        cdef double wide_base = log(self.defensive) + log_t_constant(1, d) - d * log(DEFENSIVE_WIDTH)
        fill(out, -1e300, m)
        for c in range(self.count):
            component, main, wide = self.components + c, self.terms + 2 * c * m, self.terms + (2 * c + 1) * m
            df = component.df
            copy(self.points, theta, m * d)
            backward(&component.map, self.points, m, log_jacobians, wide, self.work + self.block)
            for i in range(m):
                main[i] = 1 + dot(self.points + i * d, self.points + i * d, d) / df
                wide[i] = 1 + wide[i] / (DEFENSIVE_WIDTH * DEFENSIVE_WIDTH)
            vector_log(main, main, 2 * m)
            main_constant = log(component.weight * (1 - self.defensive)) + log_t_constant(df, d)
            wide_constant = log(component.weight) + wide_base - component.map.log_determinant
            for i in range(m):
                main[i] = number(main_constant - 0.5 * (df + d) * main[i] - log_jacobians[i])
                wide[i] = number(wide_constant - 0.5 * (1 + d) * wide[i])
                out[i] = max(out[i], main[i], wide[i])
        for c in range(2 * self.count):
            add_scaled(self.terms + c * m, -1, out, m)
        vector_exp(self.terms, self.terms, 2 * self.count * m)
        fill(total, 0, m)
        for c in range(2 * self.count):
            add_scaled(total, 1, self.terms + c * m, m)
        for c in range(self.count if shares else 0):
            main, wide = self.terms + 2 * c * m, self.terms + (2 * c + 1) * m
            for i in range(m):
                shares[i * self.count + c] = (main[i] + wide[i]) / total[i]
        vector_log(total, total, m)
        add_scaled(out, 1, total, m)


cdef double log_t_constant(double df, int size) noexcept nogil:
    return gammaln(0.5 * (df + size)) - gammaln(0.5 * df) - 0.5 * size * log(df * M_PI)


cdef inline void draw_t(bitgen_t* stream, double* z, int size, double df, double width) noexcept nogil:
    normals(stream, z, size)
    scale(z, width * sqrt(0.5 * df / gamma(stream, 0.5 * df)), size)


cdef inline double number(double log_density) noexcept nogil:
    """A point that overflowed has no density worth counting."""
    return log_density if -1e300 < log_density < INFINITY else -1e300
