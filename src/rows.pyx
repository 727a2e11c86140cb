"""The data as the core holds them, and the passes over all their rows."""

from libc.math cimport INFINITY, fabs, isnan, log, sqrt
from libc.stdlib cimport free

from robust_ext._core.linalg cimport absorb_rows, add_gram, add_scaled, copy, fill, multiply, scale
from robust_ext._core.memory cimport Arena, allocate, start
from robust_ext._core.selection cimport select
from robust_ext._core.workers cimport Workers

cdef enum:
    TILE = 128
    CENTRE_SAMPLE = 101
    CHUNK_CELLS = 1 << 16
    MOST_CHUNKS = 32
    LARGE_CELLS = 1 << 22  # past this, a copy is made only if something needs it

cdef double FAR_OFF_CENTRE = 1e4  # in spreads; nearer than this, centring saves no digit that matters


cdef class Rows:
    """`centred` allows a shift into the first coefficient, whose column must then be ones.

    One copy of each row in `swapped` is moved behind the rest, to follow the contaminant.
    """

    def __init__(
        self, table, int k, bint centred, weights=None, relative_scale=None, offset=None, swapped=()
    ):
        cdef Py_ssize_t n = table.shape[0]
        self.arena = Arena()
        self.owner = table, weights
        self.k, self.width = k, table.shape[1]
        self.p = self.width - k
        self.centre = self.arena.doubles(self.width)
        cdef Source source = Source(start(table), start(weights), start(relative_scale), start(offset), n)
        cdef bint off_centre = centred and find_centre(self, &source)
        if len(swapped) or source.weights or source.relative_scale or source.offset or off_centre or (
            centred and n * self.width <= LARGE_CELLS
        ):
            gather(self, &source, swapped)
            self.owner = None
        else:
            fill(self.centre, 0, self.width)
            self.data, self.total = source.table, n
            self.set_size(n, n)

    cdef void set_size(self, Py_ssize_t n, Py_ssize_t n_main) noexcept nogil:
        self.n, self.n_main = n, n_main
        self.chunks = max(1, min(MOST_CHUNKS, n * self.width // CHUNK_CELLS, n // (4 * self.width)))

    cdef Rows like(self, Py_ssize_t n, Py_ssize_t n_main):
        """Room for n rows with the same columns."""
        cdef Rows other = Rows.__new__(Rows)
        other.arena = Arena()
        other.p, other.k, other.width = self.p, self.k, self.width
        other.centre = other.arena.doubles(self.width)
        copy(other.centre, self.centre, self.width)
        other.data = other.arena.doubles(n * self.width)
        if self.weights:
            other.weights = other.arena.doubles(n)
        other.set_size(n, n_main)
        return other

    cdef Rows subset(self, const Py_ssize_t* chosen, Py_ssize_t count):
        cdef Rows other = self.like(count, count)
        cdef Py_ssize_t i
        for i in range(count):
            copy_row(other, i, self, chosen[i])
            other.total += weight_of(self, chosen[i])
        return other

    def compress(self, Workers workers):
        """The main rows' triangular factor in their place: all that a normal likelihood needs."""
        cdef int q = self.width, height = max(4 * q, 2 * TILE)
        cdef Rows other = self.like(q + self.n - self.n_main, q)
        cdef double* tile = other.arena.doubles(height * q)
        cdef Py_ssize_t i, count
        other.total, other.log_jacobian, other.compressed = self.total, self.log_jacobian, True
        other.absent = -q
        with nogil:
            for i in range(self.n_main):
                count = i % height + 1
                copy(tile + (count - 1) * q, self.data + i * q, q)
                if self.weights:
                    scale(tile + (count - 1) * q, sqrt(self.weights[i]), q)
                other.absent += weight_of(self, i)
                if count == height or i == self.n_main - 1:
                    absorb_rows(<double*>other.data, q, tile, count)
                    workers.poll(0.3 * count * q * q)
            for i in range(self.n_main, self.n):
                copy_row(other, q + i - self.n_main, self, i)
            if self.weights:
                fill(<double*>other.weights, 1, q)
        return other

    cdef void project(
        self, const double* projections, int m, Py_ssize_t first, int count, double* out
    ) noexcept nogil:
        cdef int q = self.width
        multiply(False, True, m, count, q, projections, q, self.data + first * q, q, 0, out, count)

    cdef const double* lengths(self, const double* z, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i, j
        if self.k == 1:
            return z
        fill(out, 0, count)
        for j in range(self.k):
            for i in range(count):
                out[i] += z[j * count + i] * z[j * count + i]
        for i in range(count):
            out[i] = sqrt(out[i])
        return out

    cdef void measure(self, const double* projection, double* z, double* distances) noexcept nogil:
        cdef Py_ssize_t i
        self.project(projection, self.k, 0, self.n, z)
        cdef const double* signed_distances = self.lengths(z, self.n, distances)
        for i in range(self.n):
            distances[i] = INFINITY if isnan(signed_distances[i]) else fabs(signed_distances[i])

    cdef int gram(self, const double* weights, const double* z, double* out, Workers workers) except -1 nogil:
        cdef Py_ssize_t size = self.width * self.width, chunk
        cdef GramJob job = GramJob(<void*>self, weights, z, NULL, size + min(self.n, TILE) * self.width)
        job.work = allocate(self.chunks * job.stride)
        try:
            workers.run(gram_chunk, &job, self.chunks, self.n * (0.04 * size + self.width) / self.chunks)
            copy(out, job.work, size)
            for chunk in range(1, self.chunks):
                add_scaled(out, 1, job.work + chunk * job.stride, size)
        finally:
            free(job.work)
        return 0

    cdef void uncentre(self, const double* coefficients, double* out, double sign) noexcept nogil:
        cdef int p = self.p, j, c
        cdef double shift
        for j in range(self.k if p else 0):
            shift = self.centre[p + j]
            for c in range(1, p):
                out[j * p + c] = coefficients[j * p + c]
                shift -= self.centre[c] * coefficients[j * p + c]
            out[j * p] = coefficients[j * p] + sign * shift


cdef struct Source:
    const double* table
    const double* weights
    const double* relative_scale
    const double* offset
    Py_ssize_t n


cdef inline double cell(Rows rows, const Source* source, Py_ssize_t i, int column) noexcept nogil:
    cdef double value = source.table[i * rows.width + column]
    if source.offset and column >= rows.p:
        value -= source.offset[i * rows.k + column - rows.p]
    return value


cdef bint find_centre(Rows rows, const Source* source) noexcept nogil:
    """Take the medians of evenly spaced rows that count. True if one is far from zero."""
    cdef double sample[CENTRE_SAMPLE]
    cdef Py_ssize_t chosen[CENTRE_SAMPLE]
    cdef Py_ssize_t wanted = min(source.n, CENTRE_SAMPLE), count = 0, i = 0
    cdef double spread
    cdef bint far = False
    while count < wanted and i < source.n:
        if source.weights == NULL or source.weights[i] > 0:
            chosen[count] = i
            count += 1
        i = max(i + 1, count * source.n // wanted)
    cdef int column
    for column in range(1, rows.width if count else 0):
        for i in range(count):
            sample[i] = cell(rows, source, chosen[i], column)
        rows.centre[column] = select(sample, NULL, count, 0.5 * count)
        spread = select(sample, NULL, count, 0.9 * count) - select(sample, NULL, count, 0.1 * count)
        far = far or 0 < FAR_OFF_CENTRE * spread < fabs(rows.centre[column])
    return far


cdef int gather(Rows rows, const Source* source, swapped) except -1:
    cdef Py_ssize_t room = source.n + len(swapped), i, n = 0, n_main
    cdef double* weights = rows.arena.doubles(room)
    cdef double* moved = rows.arena.doubles(len(swapped))
    rows.data = rows.arena.doubles(room * rows.width)
    for i in range(source.n):
        weights[i] = source.weights[i] if source.weights else 1
    for place, i in enumerate(swapped):
        if not 0 <= i < source.n:
            raise IndexError(f"row {i} is out of range")
        moved[place] = min(1, weights[i])
        weights[i] -= moved[place]
    if room * rows.width > CHUNK_CELLS:
        with nogil:
            n = append_all(rows, source, weights)
    else:
        n = append_all(rows, source, weights)
    n_main = n
    for place, i in enumerate(swapped):
        n = append(rows, source, i, moved[place], weights, n)
    rows.set_size(n, n_main)
    return 0


cdef Py_ssize_t append_all(Rows rows, const Source* source, double* weights) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    for i in range(source.n):
        n = append(rows, source, i, weights[i], weights, n)
    return n


cdef inline Py_ssize_t append(
    Rows rows, const Source* source, Py_ssize_t i, double weight, double* weights, Py_ssize_t n
) noexcept nogil:
    """Write source row i at place n, if it has weight, and return the next place."""
    cdef double* row = <double*>rows.data + n * rows.width
    cdef int column
    if weight <= 0:
        return n
    for column in range(rows.p):
        row[column] = source.table[i * rows.width + column] - rows.centre[column]
    for column in range(rows.p, rows.width):
        row[column] = cell(rows, source, i, column) - rows.centre[column]
    if source.relative_scale:
        scale(row, 1 / source.relative_scale[i], rows.width)
        rows.log_jacobian -= weight * rows.k * log(source.relative_scale[i])
    weights[n] = weight
    rows.total += weight
    if weight != 1:
        rows.weights = weights
    return n + 1


cdef inline void copy_row(Rows to, Py_ssize_t place, Rows source, Py_ssize_t i) noexcept nogil:
    copy(<double*>to.data + place * to.width, source.data + i * to.width, to.width)
    if source.weights:
        (<double*>to.weights)[place] = source.weights[i]


cdef struct GramJob:
    void* rows
    const double* weights
    const double* z
    double* work  # per chunk: its sum, then a tile
    Py_ssize_t stride


cdef int gram_chunk(void* context, Py_ssize_t chunk, int worker) except -1 nogil:
    sum_chunk(<Rows>(<GramJob*>context).rows, <GramJob*>context, chunk)
    return 0


cdef void sum_chunk(Rows rows, const GramJob* job, Py_ssize_t chunk) noexcept nogil:
    cdef int q = rows.width, count = 0, j
    cdef double* total = job.work + chunk * job.stride
    cdef double* tile = total + q * q
    cdef double root
    cdef Py_ssize_t i
    fill(total, 0, q * q)
    for i in range(chunk_start(rows, chunk), chunk_start(rows, chunk + 1)):
        if not job.weights[i] > 0:
            continue
        root = sqrt(job.weights[i])
        for j in range(q):
            tile[count * q + j] = root * rows.data[i * q + j]
        for j in range(rows.k if job.z else 0):
            tile[count * q + rows.p + j] = root * job.z[j * rows.n + i]
        count += 1
        if count == TILE:
            add_gram(tile, count, q, total)
            count = 0
    if count:
        add_gram(tile, count, q, total)
