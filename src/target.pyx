"""The log posterior of a block of points, with its gradient: the one function every search and sampler uses.

A tile of standardised residuals is one `dgemm`, and is used up while it is still in the cache.
"""

from libc.math cimport INFINITY, NAN, isfinite

from robust_ext._core.generator cimport Generator
from robust_ext._core.linalg cimport add_scaled, copy, dot, fill, multiply
from robust_ext._core.memory cimport Arena
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.rows cimport Rows, chunk_start
from robust_ext._core.workers cimport Workers

cdef enum:
    TILE_ROWS = 384
    TILE_COLUMNS = 192
    BLOCK_DOUBLES = 1 << 20

cdef double SHAPE_STEP = 1e-5  # of the central differences, in theta: the only derivatives not in closed form


cdef class Target:
    """`contaminant`, which has no learned shapes, is the family of the swapped rows."""

    def __init__(self, Parameters parameters, Generator generator, Generator contaminant, Workers workers):
        cdef Rows rows = parameters.rows
        cdef int k = rows.k, d = parameters.size
        self.rows, self.parameters, self.size = rows, parameters, d
        self.generator, self.contaminant, self.workers = generator, contaminant, workers
        self.arena = Arena()
        self.log_constant = rows.log_jacobian
        self.draw_cost = rows.n * (0.04 * rows.width * k + generator.cost) + 8 * d + 20
        if generator.n_shapes != parameters.n_shapes or generator.dim != k:
            raise ValueError("the generator does not match the parameters")
        if rows.n_main < rows.n:
            self.contaminant_state = self.arena.doubles(contaminant.state_size)
            contaminant.bind(NULL, self.contaminant_state)

        self.tile_rows = max(1, min(TILE_ROWS, rows.n))
        self.tile_draws = max(1, TILE_COLUMNS // k)
        cdef Py_ssize_t per_draw = d + k * rows.width + generator.state_size + rows.chunks
        cdef Py_ssize_t per_gradient = (
            2 * d + 2 * generator.n_shapes * generator.state_size + rows.chunks * pull_size(self)
        )
        # Cheap points come in small blocks that stay in the cache, dear ones in enough tiles to share.
        cdef Py_ssize_t wanted = self.tile_draws * (1 if self.draw_cost < 500 else 12)
        self.capacity = max(1, min(wanted, BLOCK_DOUBLES // per_draw))
        self.gradient_capacity = max(
            1, min(self.capacity, 2 * d + 8, BLOCK_DOUBLES // (per_draw + per_gradient))
        )
        self.values = self.arena.doubles(self.capacity * d)
        self.slopes = self.arena.doubles(self.gradient_capacity * 2 * d)
        self.projections = self.arena.doubles(self.capacity * k * rows.width)
        self.states = self.arena.doubles(
            max(self.capacity, self.gradient_capacity * (1 + 2 * generator.n_shapes)) * generator.state_size
        )
        self.log_roots, self.partial = self.arena.doubles(self.capacity), self.arena.doubles(self.capacity)
        self.sums = self.arena.doubles(rows.chunks * self.capacity)
        self.pulls = self.arena.doubles(rows.chunks * self.gradient_capacity * pull_size(self))
        self.shape_pulls = self.arena.doubles(rows.chunks * self.capacity * generator.n_shapes)
        self.tiles = self.arena.doubles(workers.threads * tile_size(self))
        self.work = self.arena.doubles(parameters.work_size + 2 * d)
        if generator.n_shapes == 0:
            generator.bind(NULL, self.states)
        self.last_varying = rows.n_main
        if rows.compressed:
            account_for_compression(self)

    cdef int evaluate(self, const double* theta, Py_ssize_t m, double* out, double* gradient) except -1 nogil:
        cdef int d = self.size, i, tasks
        cdef double value, cost
        self.wants_value, self.wants_gradient = out != NULL, gradient != NULL
        self.states_per_draw = 1 + 2 * self.generator.n_shapes if gradient else 1
        while m > 0:
            self.count = min(m, self.gradient_capacity if gradient else self.capacity)
            fill(self.sums, 0, self.rows.chunks * self.count)
            if gradient:
                fill(self.pulls, 0, self.rows.chunks * self.count * pull_size(self))
                fill(self.shape_pulls, 0, self.rows.chunks * self.count * self.generator.n_shapes)
            for i in range(self.count):
                self.prepare(theta + i * d, i, gradient + i * d if gradient else NULL)
            tasks = self.rows.chunks * ((self.count - 1) // self.tile_draws + 1)
            cost = 200 + 0.15 * self.rows.n * self.rows.width + self.count * self.draw_cost
            if gradient:
                cost *= 2.5 + self.generator.n_shapes
            self.workers.run(sweep_task, <void*>self, tasks, cost / tasks)
            self.spent += cost
            for i in range(self.count):
                value = self.finish(theta + i * d, i, gradient + i * d if gradient else NULL)
                if out:
                    out[i] = value if isfinite(value) else -INFINITY
            m -= self.count
            theta += self.count * d
            out = out + self.count if out else NULL
            gradient = gradient + self.count * d if gradient else NULL
        return 0

    cdef void prepare(self, const double* theta, int i, double* gradient) noexcept nogil:
        cdef int d = self.size, first = self.parameters.first_shape, j
        cdef double* values = self.values + i * d
        cdef double* state = state_of(self, i)
        cdef double* moved = self.work + self.parameters.work_size
        cdef double total = self.parameters.unpack(
            theta, values, self.slopes + 2 * i * d if gradient else NULL
        )
        self.log_roots[i] = self.parameters.project(
            values, self.projections + i * self.rows.k * self.rows.width, self.work
        )
        total += self.parameters.log_prior(
            values, self.log_roots[i], gradient, self.pulls + i * pull_size(self), self.work
        )
        if self.generator.n_shapes and not self.generator.bind(values + first, state):
            total = -INFINITY
        for j in range(self.states_per_draw - 1):
            copy(moved, theta, d)
            moved[first + j // 2] += -SHAPE_STEP if j % 2 else SHAPE_STEP
            self.parameters.unpack(moved, moved + d, NULL)
            if not self.generator.bind(moved + d + first, state + (j + 1) * self.generator.state_size):
                total = -INFINITY
        self.partial[i] = total

    cdef void sweep(self, int first_draw, int chunk, int worker) noexcept nogil:
        """One tile of points against one chunk of rows."""
        cdef int k = self.rows.k, q = self.rows.width, i
        cdef int draws = min(self.tile_draws, self.count - first_draw)
        cdef Py_ssize_t place = chunk * self.count + first_draw
        cdef Py_ssize_t row = chunk_start(self.rows, chunk), end = chunk_start(self.rows, chunk + 1)
        cdef double* z = self.tiles + worker * tile_size(self)
        cdef Tile tile = Tile(NULL, NULL, z + self.tile_draws * k * self.tile_rows, 0)
        cdef bint main
        while True:
            if row == self.last_varying:
                row = self.rows.n_main
            if row >= end:
                return
            main = row < self.rows.n_main
            tile.count = min(self.tile_rows, (min(end, self.last_varying) if main else end) - row)
            tile.weights = self.rows.weights + row if self.rows.weights else NULL
            self.rows.project(self.projections + first_draw * k * q, draws * k, row, tile.count, z)
            for i in range(draws):
                tile.z = z + i * k * tile.count
                if not isfinite(self.partial[first_draw + i]):
                    continue
                if main:
                    self.sums[place + i] += score(
                        self, self.generator, state_of(self, first_draw + i), &tile,
                        self.shape_pulls + (place + i) * self.generator.n_shapes,
                    )
                else:
                    self.sums[place + i] += score(self, self.contaminant, self.contaminant_state, &tile, NULL)
            if self.wants_gradient:
                multiply(
                    False, False, draws * k, q, tile.count, z, tile.count, self.rows.data + row * q, q,
                    1, self.pulls + place * k * q, q,
                )
            row += tile.count

    cdef double finish(self, const double* theta, int i, double* gradient) noexcept nogil:
        cdef int d = self.size, size = pull_size(self), shapes = self.generator.n_shapes, chunk, j
        cdef double total = self.partial[i] + self.rows.total * self.log_roots[i]
        for chunk in range(self.rows.chunks):
            total += self.sums[chunk * self.count + i]
        if gradient == NULL:
            return total
        cdef double* pull = self.pulls + i * size
        cdef double* values = self.values + i * d
        cdef double* slopes = self.slopes + 2 * i * d
        for chunk in range(1, self.rows.chunks):
            add_scaled(pull, 1, pull + chunk * self.count * size, size)
        self.parameters.pull_back(values, pull, gradient, self.work)
        for j in range(self.parameters.first_scale, self.parameters.first_shape):
            gradient[j] -= self.rows.total / values[j]
        for j in range(d):
            gradient[j] = gradient[j] * slopes[j] + slopes[d + j]
        for chunk in range(self.rows.chunks):
            add_scaled(gradient + d - shapes, 1, self.shape_pulls + (chunk * self.count + i) * shapes, shapes)
        cdef double in_scales = 0
        for j in range(self.parameters.first_scale, self.parameters.first_shape):
            in_scales += gradient[j]
        self.parameters.pull_shear(theta, in_scales, gradient)
        if not isfinite(self.partial[i]):
            fill(gradient, NAN, d)
        return total


cdef struct Tile:
    double* z  # one point's residuals, (k, count)
    const double* weights
    double* work  # 2 * count
    int count


cdef double score(
    Target target, Generator generator, const double* state, Tile* tile, double* shape_pull
) noexcept nogil:
    """The tile's log density. For a gradient, its residuals are replaced by the derivatives in them."""
    cdef const double* r = target.rows.lengths(tile.z, tile.count, tile.work + tile.count)
    cdef double total = summed(generator, state, r, tile) if target.wants_value else 0
    cdef int size = generator.state_size, i, j
    if not target.wants_gradient:
        return total
    for j in range(generator.n_shapes):
        shape_pull[j] += (
            summed(generator, state + (2 * j + 1) * size, r, tile)
            - summed(generator, state + (2 * j + 2) * size, r, tile)
        ) / (2 * SHAPE_STEP)
    generator.weight(state, r, 1, tile.work, tile.count)
    for i in range(tile.count if tile.weights else 0):
        tile.work[i] *= tile.weights[i]
    for j in range(target.rows.k):
        for i in range(tile.count):
            tile.z[j * tile.count + i] *= -tile.work[i]
    return total


cdef inline double summed(
    Generator generator, const double* state, const double* r, Tile* tile
) noexcept nogil:
    if tile.weights == NULL:
        return generator.sum_log_density(state, r, 1, tile.count)
    generator.log_density(state, r, 1, tile.work, tile.count)
    return dot(tile.work, tile.weights, tile.count)


cdef int sweep_task(void* target, Py_ssize_t task, int worker) except -1 nogil:
    cdef int chunks = (<Target>target).rows.chunks
    (<Target>target).sweep(task // chunks * (<Target>target).tile_draws, task % chunks, worker)
    return 0


cdef void account_for_compression(Target target) noexcept:
    """Add the constants of the rows that compression removed.

    With a known scale the factor's last k rows are constant too. They are set aside, because a far
    outlier makes them so large that they would swamp the digits that vary.
    """
    cdef Rows rows = target.rows
    cdef double zero = 0
    cdef Tile tile = Tile(target.tiles, NULL, target.work, rows.k)
    target.log_constant += rows.absent * target.generator.sum_log_density(target.states, &zero, 1, 1)
    if target.parameters.n_scales == 0:
        target.last_varying = rows.p
        target.parameters.project(target.values, target.projections, target.work)
        rows.project(target.projections, rows.k, rows.p, rows.k, tile.z)
        target.log_constant += summed(
            target.generator, target.states, rows.lengths(tile.z, rows.k, tile.work), &tile
        )


cdef inline double* state_of(Target target, int i) noexcept nogil:
    if target.generator.n_shapes == 0:
        return target.states
    return target.states + i * target.states_per_draw * target.generator.state_size


cdef inline int pull_size(Target target) noexcept nogil:
    return target.rows.k * target.rows.width


cdef inline int tile_size(Target target) noexcept nogil:
    return (target.tile_draws * target.rows.k + 2) * target.tile_rows
