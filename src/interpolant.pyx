"""A fast stand-in for a costly smooth function: Chebyshev patches, each built when first needed.

A patch depends only on its place, so an answer never depends on what was asked before, or by which
thread. Patches are published by one atomic exchange: there is no lock for a fork to inherit.
"""

cimport cython
from libc.math cimport M_PI, cos, fabs, isfinite
from libc.stdlib cimport calloc, free

cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define rx_publish(slot, value) (_InterlockedCompareExchangePointer(slot, value, NULL) == NULL)
    #define rx_read(slot) (*(void *volatile *)(slot))
    #else
    #define rx_publish(slot, value) __sync_bool_compare_and_swap(slot, NULL, value)
    #define rx_read(slot) __atomic_load_n(slot, __ATOMIC_ACQUIRE)
    #endif
    """
    bint publish "rx_publish"(void** slot, void* value)
    void* read "rx_read"(void** slot)

cdef enum:
    ORDER = 16

cdef struct Patch:
    bint fitted
    void* quarters[4]  # or halves, if it is not fitted
    double[ORDER] powers  # coefficients on [-1, 1]; ORDER rows of them in two dimensions

cdef double[ORDER] NODES
cdef double[ORDER][ORDER] TO_CHEBYSHEV, TO_POWERS


cdef set_transforms():
    cdef int i, j
    for i in range(ORDER):
        NODES[i] = cos(M_PI * (i + 0.5) / ORDER)
        for j in range(ORDER):
            TO_CHEBYSHEV[j][i] = cos(M_PI * (j * (2 * i + 1) % (4 * ORDER)) / (2 * ORDER)) / ORDER
            TO_CHEBYSHEV[j][i] *= 2 if j else 1
    TO_POWERS[0][0] = TO_POWERS[1][1] = 1
    for j in range(2, ORDER):
        for i in range(ORDER):
            TO_POWERS[i][j] = (2 * TO_POWERS[i - 1][j - 1] if i else 0) - TO_POWERS[i][j - 2]


set_transforms()


cdef void transform_line(const double* matrix, double* values, int stride) noexcept nogil:
    cdef double[ORDER] result
    cdef int i, j
    for i in range(ORDER):
        result[i] = 0
    for j in range(ORDER):
        for i in range(ORDER):
            result[i] += matrix[i * ORDER + j] * values[j * stride]
    for i in range(ORDER):
        values[i * stride] = result[i]


cdef void transform(const double* matrix, double* values, int rows) noexcept nogil:
    cdef int i
    for i in range(rows):
        transform_line(matrix, values + i * ORDER, 1)
    if rows > 1:
        for i in range(ORDER):
            transform_line(matrix, values + i, ORDER)


cdef inline double quartic(const double* c, double t, double t2) noexcept nogil:
    return c[0] + t * c[1] + t2 * (c[2] + t * c[3])


cdef inline double polynomial(const double* c, double t) noexcept nogil:
    cdef double t2 = t * t, t4 = t2 * t2
    return quartic(c, t, t2) + t4 * (
        quartic(c + 4, t, t2) + t4 * (quartic(c + 8, t, t2) + t4 * quartic(c + 12, t, t2))
    )


cdef bint fit(
    Interpolant owner, const double* centre, double half, double* values, int rows, double tilt
) noexcept nogil:
    """Whether the function is a polynomial over ORDER `rows`, or along one line of slope `tilt`."""
    cdef double[2] point
    cdef double size = 1, level
    cdef int i
    for i in range(rows * ORDER):
        point[0] = centre[0] + half * NODES[i % ORDER]
        point[1] = centre[1] + half * (NODES[i // ORDER] if rows > 1 else tilt * NODES[i])
        values[i] = owner.exact(owner.context, point)
        if not isfinite(values[i]):
            return False
        size = max(size, fabs(values[i]))
    level = values[ORDER // 2]  # taken out, so that the transforms round only what varies
    for i in range(rows * ORDER):
        values[i] -= level
    transform(&TO_CHEBYSHEV[0][0], values, rows)
    for i in range(rows * ORDER):
        if max(i % ORDER, i // ORDER) >= ORDER - 3 and fabs(values[i]) > owner.grid.tolerance * size:
            return False
    transform(&TO_POWERS[0][0], values, rows)
    values[0] += level
    return True


cdef Patch* build(Interpolant owner, void** slot, const double* centre, double half) noexcept nogil:
    cdef int rows = ORDER if owner.grid.dim == 2 else 1
    cdef Patch* patch = <Patch*>calloc(1, sizeof(Patch) + (rows - 1) * ORDER * sizeof(double))
    if patch != NULL:
        patch.fitted = fit(owner, centre, half, patch.powers, 1, 1)
        if rows > 1 and patch.fitted:  # the diagonals show most failures at a fraction of the cost
            patch.fitted = fit(owner, centre, half, patch.powers, 1, -1) and fit(
                owner, centre, half, patch.powers, rows, 0
            )
        if not publish(slot, patch):
            free(patch)
    return <Patch*>read(slot)


cdef void discard(Patch* patch) noexcept nogil:
    cdef int i
    if patch != NULL:
        for i in range(4):
            discard(<Patch*>patch.quarters[i])
        free(patch)


cdef double evaluate(Patch* patch, int dim, double s, double t) noexcept nogil:
    cdef const double* powers = patch.powers
    cdef double[ORDER] line
    cdef int i
    if dim == 1:
        return polynomial(powers, s)
    for i in range(ORDER):
        line[i] = polynomial(powers + i * ORDER, s)
    return polynomial(line, t)


@cython.final
cdef class Interpolant:
    def __dealloc__(self):
        cdef int i
        if self.roots != NULL:
            for i in range(<int>(self.grid.cells ** self.grid.dim)):
                discard(<Patch*>self.roots[i])
            free(self.roots)

    cdef double at(self, const double* point) noexcept nogil:
        cdef double[2] centre = [0, 0]
        cdef double half = self.grid.width / 2, place
        cdef int axis, _, index = 0, dim = self.grid.dim
        cdef void** slot
        cdef Patch* patch
        for axis in range(dim):
            place = point[axis] / self.grid.width + self.grid.cells // 2
            if not 0 <= place < self.grid.cells:
                return self.exact(self.context, point)
            index = index * self.grid.cells + <int>place
            centre[axis] = (<int>place - self.grid.cells // 2) * self.grid.width + half
        slot = self.roots + index
        for _ in range(self.grid.splits + 1):
            patch = <Patch*>read(slot)
            if patch == NULL:
                patch = build(self, slot, centre, half)
                if patch == NULL:
                    break
            if patch.fitted:
                place = (point[0] - centre[0]) / half
                return evaluate(patch, dim, place, (point[dim - 1] - centre[1]) / half)
            half /= 2
            index = 0
            for axis in range(dim):
                index = 2 * index + (point[axis] >= centre[axis])
                centre[axis] += half * (2 * (index & 1) - 1)
            slot = &patch.quarters[index]
        return self.exact(self.context, point)

    cdef void along(self, const double* x, double* out, Py_ssize_t n) noexcept nogil:
        cdef double density = 1 / self.grid.width, place
        cdef int cells = self.grid.cells, middle = cells // 2
        cdef Py_ssize_t i
        cdef Patch* patch
        for i in range(n):
            place = x[i] * density + middle
            patch = <Patch*>read(self.roots + <int>place) if 0 <= place < cells else NULL
            if patch != NULL and patch.fitted:  # the usual case, without the descent
                out[i] = polynomial(patch.powers, 2 * density * x[i] - (2 * (<int>place - middle) + 1))
            else:
                out[i] = self.at(x + i)


cdef Interpolant interpolant(Exact exact, void* context, Grid grid):
    cdef Interpolant made = Interpolant.__new__(Interpolant)
    made.exact, made.context, made.grid = exact, context, grid
    made.roots = <void**>calloc(<size_t>(grid.cells ** grid.dim), sizeof(void*))
    if made.roots == NULL:
        raise MemoryError("could not allocate an interpolation table")
    return made
