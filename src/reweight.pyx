"""Importance weights for changing one row at a time, tile by tile, so that memory is never rows x draws.

Row j's log weight is powers[j] * (log g - log f), where f is its density under the target's family
and g its density under the contaminant, or 1 if there is none. Relative scales are left out of both.
"""

from robust_ext._core.generator cimport Generator
from robust_ext._core.linalg cimport add_scaled, copy, fill, multiply
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.pointwise cimport load
from robust_ext._core.rows cimport Rows
from robust_ext._core.target cimport Target
from robust_ext._core.vecmath cimport vector_exp
from robust_ext._core.workers cimport Workers

import numpy as np

cdef enum:
    TILE_ROWS = 128
    TILE_DRAWS = 32


cdef class Sweep:
    """The target's rows against the (m, size) reported `draws`."""

    cdef Rows rows
    cdef Generator main, contaminant
    cdef Workers workers
    cdef Arena arena
    cdef Py_ssize_t m, state_stride, scratch_size
    cdef double* powers
    cdef double* projections
    cdef double* states
    cdef double* contaminant_state
    cdef double* log_roots
    cdef double* scratch

    # The job in hand.
    cdef const double* features
    cdef int n_features, batches
    cdef double* out
    cdef double* summary

    def __init__(self, Target target, draws, powers, Generator contaminant, Workers workers):
        self.rows, self.main, self.contaminant = target.rows, target.generator, contaminant
        self.workers, self.arena, self.m = workers, Arena(), len(draws)
        if len(powers) != self.rows.n or draws.shape[1] != target.size or self.m == 0:
            raise ValueError("the draws and powers do not match the target")
        cdef Py_ssize_t size = self.rows.k * self.rows.width, i
        self.state_stride = self.main.state_size if self.main.n_shapes else 0
        self.scratch_size = TILE_ROWS * (TILE_DRAWS * (self.rows.k + 1) + 3)
        self.powers = self.arena.doubles(self.rows.n)
        copy(self.powers, start(powers), self.rows.n)
        self.projections = self.arena.doubles(self.m * size)
        self.states = self.arena.doubles(self.m * self.state_stride + self.main.state_size)
        self.log_roots = self.arena.doubles(self.m)
        self.scratch = self.arena.doubles(workers.threads * self.scratch_size)
        if contaminant is not None:
            if contaminant.n_shapes:
                raise ValueError("the contaminant has learned shapes")
            self.contaminant_state = self.arena.doubles(contaminant.state_size)
            contaminant.bind(NULL, self.contaminant_state)
        cdef double* work = self.arena.doubles(target.size + target.parameters.work_size)
        cdef const double* source = start(draws)
        with nogil:
            for i in range(self.m):
                self.log_roots[i] = load(
                    target, source + i * target.size, self.projections + i * size,
                    self.states + i * self.state_stride, work,
                )
                workers.poll(100 + size)

    def log_weights(self):
        """All of them, (rows, draws): for few rows, or few draws."""
        result = np.empty((self.rows.n, self.m))
        self.out = start(result)
        self.run(write_task, 0)
        return result

    def sums(self, features, int batches):
        """Sums of weight * features, (batches, rows, features), over equal runs of the draws.

        Also a (3, rows) summary: the log of the unit that the weights are in, their sum of squares, and
        their sum of logs. Weights that vary enough to overflow give NaN or infinity.
        """
        if len(features) != self.m or not 0 < batches <= self.m:
            raise ValueError("the features and batches do not match the draws")
        self.features, self.n_features, self.batches = start(features), features.shape[1], batches
        result, summary = np.zeros((batches, self.rows.n, self.n_features)), np.zeros((3, self.rows.n))
        self.out, self.summary = start(result), start(summary)
        self.run(sum_task, self.n_features)
        return result, summary

    cdef int run(self, int (*task)(void*, Py_ssize_t, int) except -1 nogil, int features) except -1:
        cdef double cell = self.main.cost + 3 + 0.1 * (self.rows.k * self.rows.width + features)
        cdef Py_ssize_t tasks = (self.rows.n + TILE_ROWS - 1) // TILE_ROWS
        with nogil:
            self.workers.run(task, <void*>self, tasks, cell * self.m * min(self.rows.n, TILE_ROWS))
        return 0

    cdef double* tile(
        self, Py_ssize_t first_draw, int draws, Py_ssize_t first_row, int count, const double* unit,
        int worker,
    ) noexcept nogil:
        """Log weights less `unit`, (draws, count), in the worker's scratch memory."""
        cdef int k = self.rows.k, draw, i
        cdef double* result = self.scratch + worker * self.scratch_size
        cdef double* z = result + TILE_DRAWS * TILE_ROWS
        cdef double* lengths = z + TILE_DRAWS * k * TILE_ROWS
        cdef double* other = lengths + TILE_ROWS
        cdef const double* powers = self.powers + first_row
        cdef const double* r
        cdef double* line = result
        cdef double log_root
        self.rows.project(self.projections + first_draw * k * self.rows.width, draws * k, first_row, count, z)
        for draw in range(draws):
            r = self.rows.lengths(z + draw * k * count, count, lengths)
            self.main.log_density(self.states + (first_draw + draw) * self.state_stride, r, 1, line, count)
            log_root = self.log_roots[first_draw + draw]
            if self.contaminant is None:
                for i in range(count):
                    line[i] = -powers[i] * (line[i] + log_root) - unit[i]
            else:
                self.contaminant.log_density(self.contaminant_state, r, 1, other, count)
                log_root *= 0  # it cancels, but a draw outside the support must stay NaN
                for i in range(count):
                    line[i] = powers[i] * (other[i] - line[i] + log_root) - unit[i]
            line += count
        return result

    cdef void write(self, Py_ssize_t first_row, int count, int worker) noexcept nogil:
        cdef double* zeros = self.scratch + (worker + 1) * self.scratch_size - TILE_ROWS
        cdef const double* values
        cdef Py_ssize_t first = 0
        cdef int draws, draw, i
        fill(zeros, 0, count)
        while first < self.m:
            draws = min(<Py_ssize_t>TILE_DRAWS, self.m - first)
            values = self.tile(first, draws, first_row, count, zeros, worker)
            for i in range(count):
                for draw in range(draws):
                    self.out[(first_row + i) * self.m + first + draw] = values[draw * count + i]
            first += draws

    cdef void accumulate(self, Py_ssize_t first_row, int count, int worker) noexcept nogil:
        cdef double* unit = self.summary + first_row
        cdef double* squares = unit + self.rows.n
        cdef double* logs = squares + self.rows.n
        cdef double* values
        cdef Py_ssize_t first = 0, last
        cdef int q = self.n_features, batch, draws, draw, i
        copy(unit, self.tile(0, 1, first_row, count, unit, worker), count)
        for batch in range(self.batches):
            last = self.m * (batch + 1) // self.batches
            while first < last:
                draws = min(<Py_ssize_t>TILE_DRAWS, last - first)
                values = self.tile(first, draws, first_row, count, unit, worker)
                for draw in range(draws):
                    add_scaled(logs, 1, values + draw * count, count)
                vector_exp(values, values, draws * count)
                for draw in range(draws):
                    for i in range(count):
                        squares[i] += values[draw * count + i] * values[draw * count + i]
                multiply(
                    True, False, count, q, draws, values, count, self.features + first * q, q,
                    1, self.out + (batch * self.rows.n + first_row) * q, q,
                )
                first += draws


cdef inline int rows_in(Sweep sweep, Py_ssize_t task) noexcept nogil:
    return min(<Py_ssize_t>TILE_ROWS, sweep.rows.n - task * TILE_ROWS)


cdef int write_task(void* sweep, Py_ssize_t task, int worker) except -1 nogil:
    (<Sweep>sweep).write(task * TILE_ROWS, rows_in(<Sweep>sweep, task), worker)
    return 0


cdef int sum_task(void* sweep, Py_ssize_t task, int worker) except -1 nogil:
    (<Sweep>sweep).accumulate(task * TILE_ROWS, rows_in(<Sweep>sweep, task), worker)
    return 0
