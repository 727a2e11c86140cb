"""The base of the built-in families: any shape may be fixed or learned.

What has no closed form is computed once if the shapes are fixed, and interpolated if they are learned.
"""

from libc.math cimport INFINITY, NAN, exp, isfinite, log
from libc.string cimport memcpy

from robust_ext._core.interpolant cimport Grid, interpolant
from robust_ext._core.quadrature cimport Integral


cdef double exact_costly(void* generator, const double* point) noexcept nogil:
    cdef double[STATE_SIZE] state
    if not (<Shaped>generator).prepare_at(point, state):
        return NAN
    return (<Shaped>generator).costly(state)


cdef double exact_log_variance(void* generator, const double* point) noexcept nogil:
    cdef double[STATE_SIZE] state
    if not (<Shaped>generator).prepare_at(point, state):
        return NAN
    if (<Shaped>generator).needs_costly:
        (<Shaped>generator).complete(state, (<Shaped>generator).costly_table.at(point))
    return log(Generator.variance(<Shaped>generator, state))


cdef class Shaped(Generator):
    """Each of `shapes` is a number, which fixes it, or the (low, high) between which it is learned."""

    def __init__(self, int dim, shapes=()):
        if dim < 1 or len(shapes) > MOST_SHAPES:
            raise ValueError(f"dim must be positive, and there may be at most {MOST_SHAPES} shapes")
        self.dim, self.state_size = dim, STATE_SIZE
        for place, shape in enumerate(shapes, SHAPES):
            if isinstance(shape, tuple):
                self.low[self.n_shapes], self.high[self.n_shapes] = shape
                self.learned[self.n_shapes] = place
                self.n_shapes += 1
            else:
                self.fixed[place] = shape
        cdef Grid grid = Grid(dim=self.n_shapes, cells=32, width=2, splits=5, tolerance=1e-9)
        if self.n_shapes:
            self.costly_table = interpolant(exact_costly, <void*>self, grid)
            self.variance_table = interpolant(exact_log_variance, <void*>self, grid)
            return
        if not self.prepare(self.fixed):
            raise ValueError("its shapes do not suit this dimension")
        if self.needs_costly:
            self.complete(self.fixed, self.costly(self.fixed))
        if not isfinite(self.fixed[CONSTANT]):
            raise ValueError("its generator is not integrable, or its tail is too heavy to integrate")

    cdef bint bind(self, const double* shapes, double* state) noexcept nogil:
        cdef int i
        memcpy(state, self.fixed, sizeof(self.fixed))
        if self.n_shapes == 0:
            return True
        for i in range(self.n_shapes):
            if not self.low[i] <= shapes[i] <= self.high[i]:
                return False
            state[self.learned[i]] = shapes[i]
        if not self.prepare(state):
            return False
        if self.needs_costly:
            self.complete(state, self.look_up(self.costly_table, state))
        return isfinite(state[CONSTANT])

    cdef bint prepare(self, double* state) noexcept nogil:
        return True

    cdef double costly(self, const double* state) noexcept nogil:
        cdef Integral mass = self.integral(state, 0, -INFINITY, INFINITY)
        return -mass.log_value if mass.error < 1e-6 else NAN

    cdef void complete(self, double* state, double costly) noexcept nogil:
        state[CONSTANT] = costly

    cdef double straighten(self, const double* state, double coordinate, bint back) noexcept nogil:
        return coordinate

    cdef double variance(self, const double* state) noexcept nogil:
        if self.n_shapes:
            return exp(self.look_up(self.variance_table, state))
        return Generator.variance(self, state)

    cdef double look_up(self, Interpolant table, const double* state) noexcept nogil:
        # Logs or logits put the ends of the domain, where things are singular, at infinity.
        cdef double[MOST_SHAPES] point
        cdef double shape, room
        cdef int i
        for i in range(self.n_shapes):
            shape = state[self.learned[i]]
            room = self.high[i] - shape if self.high[i] < INFINITY else 1
            point[i] = log((shape - self.low[i]) / room)
        if self.n_shapes == 2:
            point[0] = self.straighten(state, point[0], False)
        return table.at(point)

    cdef bint prepare_at(self, const double* point, double* state) noexcept nogil:
        cdef double coordinate, above
        cdef int i
        memcpy(state, self.fixed, sizeof(self.fixed))
        for i in reversed(range(self.n_shapes)):
            coordinate = self.straighten(state, point[0], True) if self.n_shapes - i == 2 else point[i]
            if self.high[i] < INFINITY:
                above = (self.high[i] - self.low[i]) / (1 + exp(-coordinate))
            else:
                above = exp(coordinate)
            state[self.learned[i]] = self.low[i] + above
        return self.prepare(state)
