"""The places that the search for modes climbs from."""

from libc.math cimport INFINITY, log

from robust_ext._core.linalg cimport copy, fill
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.parameters cimport Parameters
from robust_ext._core.selection cimport largest
from robust_ext._core.shear cimport MOST_SHAPES, Shear
from robust_ext._core.target cimport Target
from robust_ext._core.transport cimport separation

cdef enum:
    NARROWINGS = 8

cdef double NARROWING = 0.6  # in the log scale
cdef double SHAPE_SPREAD = 3  # in theta: shapes are tried this far either side of their priors' centres


cdef class Starts:
    """From a survey's fits and any more reported `draws`. The best fit also sets the parameters' shear."""

    def __init__(self, Target target, coefficients, roots, draws, bint unimodal):
        cdef Parameters parameters = target.parameters
        cdef int d = target.size, m = parameters.n_coefficients, k = target.rows.k, i, variant
        cdef int variants = 1 + 2 * parameters.n_shapes
        cdef int surveyed = min(len(roots), 2 if unimodal else max(26, <int>(3e5 / target.draw_cost)))
        cdef int given = 0 if draws is None else len(draws), room = given + surveyed + 4 * variants
        self.target, self.parameters, self.arena = target, parameters, Arena()
        self.theta = self.arena.doubles(room * d)
        self.promise, self.nearest = self.arena.doubles(room), self.arena.doubles(room)
        self.work = self.arena.doubles(parameters.work_size + (variants + NARROWINGS) * (d + 1))
        cdef const double* fits = start(coefficients)
        cdef const double* fit_roots = start(roots)
        cdef const double* points = start(draws)
        cdef double* values = self.work + parameters.work_size
        parameters.assemble(fits, fit_roots, values)
        if 0 < parameters.n_shapes <= MOST_SHAPES and clear_of_floor(parameters, values):
            parameters.shear = fit_shear(target, values)
        if move_to_prior(parameters, values):
            self.add(values, 0)
        for i in range(given):
            if parameters.read(points + i * d, values, self.work):
                self.add(values, 0)
        self.n_narrow = 0 if unimodal or not parameters.n_scales else 2 * max(1, variants - 1)
        for i in range(4 if self.n_narrow else 2):
            parameters.assemble(fits + i % 2 * m, fit_roots + i % 2 * k * k, values)
            for variant in range(variants > 1, variants):
                self.add(values, variant)
        self.n_firm = self.count
        for i in range(2, surveyed):
            parameters.assemble(fits + i * m, fit_roots + i * k * k, values)
            self.add(values, 0)
        fill(self.nearest, INFINITY, self.count)

    cdef void add(self, const double* values, int variant) noexcept nogil:
        cdef double* theta = self.theta + self.count * self.target.size
        self.parameters.pack(values, theta)
        self.vary(theta, variant)
        self.count += 1

    cdef void vary(self, double* theta, int variant) noexcept nogil:
        """Variant 0 is no change; the others move each shape up, then down, and keep the scale."""
        cdef int first = self.parameters.first_shape, j
        cdef double before = self.parameters.sheared(theta)
        if variant:
            theta[first + (variant - 1) // 2] += SHAPE_SPREAD if variant % 2 else -SHAPE_SPREAD
            for j in range(self.parameters.first_scale, first):
                theta[j] += before - self.parameters.sheared(theta)

    cdef int rank(self) except -1 nogil:
        cdef int d = self.target.size, variants = 1 + 2 * self.parameters.n_shapes, i, j
        cdef double* heights = self.work
        cdef double* points = heights + variants
        cdef double volume = min(self.target.rows.p, self.target.rows.total - 1)
        for i in range(self.n_firm, self.count if variants > 1 else 0):
            for j in range(variants):
                copy(points + j * d, self.theta + i * d, d)
                self.vary(points + j * d, j)
            self.target.evaluate(points, variants, heights, NULL)
            copy(self.theta + i * d, points + largest(heights, variants) * d, d)
        self.target.evaluate(self.theta, self.count, self.promise, NULL)
        for i in range(self.count):
            self.parameters.unpack(self.theta + i * d, points, NULL)
            for j in range(self.parameters.first_scale, self.parameters.first_shape):
                if self.promise[i] > -INFINITY:
                    self.promise[i] += volume * log(points[j])
                    self.promise[i] += self.parameters.log_width(self.theta + i * d, volume, NULL)
        for i in range(self.n_firm - self.n_narrow, self.n_firm):
            self.narrow(i, volume * self.parameters.n_scales)
        return 0

    cdef int narrow(self, int place, double volume) except -1 nogil:
        """Move a start to a peak at a far smaller scale, or drop it. A family with a wide, flat part, such as
        Ramsay and Novick's, can explain all the data by that part alone."""
        cdef int d = self.target.size, best = 0, i, j
        cdef double* heights = self.work
        cdef double* points = heights + NARROWINGS
        for i in range(NARROWINGS):
            copy(points + i * d, self.theta + place * d, d)
            for j in range(self.parameters.first_scale, self.parameters.first_shape):
                points[i * d + j] -= NARROWING * (i + 1)
        self.target.evaluate(points, NARROWINGS, heights, NULL)
        for i in range(NARROWINGS):
            heights[i] -= volume * NARROWING * i
            if i and heights[i] > heights[i - 1] and (best == 0 or heights[i] > heights[best]):
                best = i
        copy(self.theta + place * d, points + best * d, d)
        self.promise[place] = self.promise[place] - 1 if best else -INFINITY
        return 0

    cdef int best(self, bint firm, double far) noexcept nogil:
        cdef int chosen = largest(self.promise, self.n_firm if firm else self.count), distant = -1, i
        cdef double most = -INFINITY
        for i in range(0 if firm else self.count):
            if self.nearest[i] >= far and self.promise[i] > most:
                distant, most = i, self.promise[i]
        return distant if distant >= 0 else chosen if self.promise[chosen] > -INFINITY else -1

    cdef void note(self, const double* theta, const double* inverse) noexcept nogil:
        cdef int d = self.target.size, i
        for i in range(self.count):
            if self.promise[i] > -INFINITY:
                self.nearest[i] = min(
                    self.nearest[i], separation(self.theta + i * d, theta, inverse, d, self.work)
                )


cdef bint clear_of_floor(Parameters parameters, const double* values) noexcept:
    """Whether the scales are learned and well above their floors, where a shear would make a ridge."""
    cdef int j
    for j in range(parameters.first_scale, parameters.first_shape):
        if values[j] < 10 * parameters.low[j]:
            return False
    return parameters.n_scales > 0


cdef Shear fit_shear(Target target, const double* values):
    """Tabulate the best scale for the residuals of one fit."""
    cdef Parameters parameters = target.parameters
    cdef int d = target.size, k = target.rows.k, first = parameters.first_shape, node
    cdef Py_ssize_t n = target.rows.n
    cdef Arena arena = Arena()
    cdef double* theta = arena.doubles(2 * d)
    cdef double* projection = arena.doubles(k * target.rows.width)
    cdef double* work = arena.doubles(max(parameters.work_size, k * n))
    cdef double* distances = arena.doubles(n)
    cdef double volume = k * max(target.rows.total - target.rows.p, 1), log_scale = 0, log_width = 0, zero = 0
    parameters.pack(values, theta)
    cdef Shear shear = Shear([theta[j] for j in range(first, d)])
    with nogil:
        parameters.project(values, projection, work)
        target.rows.measure(projection, work, distances)
        shear.tally(distances, target.rows.weights, target.rows.n_main)
        for node in range(shear.nodes()):
            shear.place(node, theta + first)
            parameters.unpack(theta, theta + d, NULL)
            if target.generator.bind(theta + d + first, target.states):
                log_scale = shear.best_log_scale(target.generator, target.states, volume, log_scale)
                log_width = -target.generator.sum_log_density(target.states, &zero, 1, 1) / k
            shear.log_scales[node], shear.log_widths[node] = log_scale, log_width
    return shear


cdef bint move_to_prior(Parameters parameters, double* values) noexcept:
    """Put whatever has a proper prior at its centre, for a mode that rejects the data. False if none has."""
    cdef int m = parameters.n_coefficients, i
    cdef bint moved = parameters.joint_mean != NULL
    parameters.rows.uncentre(values, values, 1)
    for i in range(m):
        if parameters.joint_mean:
            values[i] = parameters.joint_mean[i]
        elif parameters.coefficient_priors.entries[i].precision > 0:
            values[i], moved = parameters.coefficient_priors.entries[i].typical, True
    parameters.rows.uncentre(values, values, -1)
    if parameters.scale_priors is not None and parameters.scale_priors.entries[0].precision > 0:
        fill(values + m, 0, parameters.first_scale - m)
        fill(values + parameters.first_scale, parameters.scale_priors.entries[0].typical, parameters.n_scales)
        moved = True
    return moved
