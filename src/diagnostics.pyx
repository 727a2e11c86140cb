"""Quantiles, rank-normalised split R-hat, and bulk and tail ESS.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). A rejected
proposal repeats a draw, so each parameter is cut into runs of equal draws, and only runs are sorted.
"""

from libc.math cimport INFINITY, NAN, M_PI, exp, fabs, fmax, frexp, ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t

from robust_ext._core.autocorrelation cimport Spread, centre, effective_size
from robust_ext._core.memory cimport Arena, start
from robust_ext._core.scipy_special cimport ndtri
from robust_ext._core.sorting cimport argsort

import numpy as np

cdef enum:
    SHORTEST = 4  # a chain that can be split and still have a variance
    MOST_DRAWS = 1000000000

cdef double COST_PER_DRAW = 12


cdef struct Job:
    const double* draws
    Py_ssize_t chains, length, parameters
    Py_ssize_t half, split, size  # draws in half a chain, in all half chains, and in all
    double* scores  # the normal score of rank 1 + i / 2, for i below 2 * split - 1
    char* memory  # one Column's for each worker
    Diagnosis* out


cdef struct Column:
    double* draws  # the half chains in turn, then the middle draw of each chain of odd length
    double* series  # 2 * size; scratch
    double* values  # by run
    uint32_t* run_of  # by draw
    uint32_t* first  # by run, the position of its first draw; one more entry closes the last run
    uint32_t* order  # the runs, sorted
    uint32_t* below  # by place in `order`, the draws before it; one more entry holds them all
    Py_ssize_t runs


cdef inline size_t _column_bytes(Py_ssize_t size) noexcept nogil:
    return (size // 16 + 1) * 16 * (4 * sizeof(double) + 4 * sizeof(uint32_t))


cdef Column _column(char* memory, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t room = (size // 16 + 1) * 16
    cdef double* doubles = <double*>memory
    cdef uint32_t* counts = <uint32_t*>(doubles + 4 * room)
    return Column(
        doubles, doubles + room, doubles + 3 * room,
        counts, counts + room, counts + 2 * room, counts + 3 * room, 0,
    )


cdef int diagnose(
    const double* draws, Py_ssize_t chains, Py_ssize_t length, Py_ssize_t parameters,
    Diagnosis* out, Workers workers,
) except -1 nogil:
    with gil:
        if not 0 < chains * length <= MOST_DRAWS:
            raise ValueError(f"diagnostics take 1 to {MOST_DRAWS} draws, not {chains * length}")
        _diagnose_all(
            Job(
                draws, chains, length, parameters,
                length // 2, length // 2 * 2 * chains, chains * length, NULL, NULL, out,
            ),
            workers,
        )
    return 0


cdef int _diagnose_all(Job job, Workers workers) except -1:
    cdef Arena arena = Arena()
    cdef Py_ssize_t threads = min(<Py_ssize_t>workers.threads, job.parameters)
    with nogil:
        # One block, which the allocator can reuse from fit to fit without fresh pages.
        job.memory = <char*>arena.take(threads * _column_bytes(job.size) + 2 * job.split * sizeof(double))
        job.scores = <double*>(job.memory + threads * _column_bytes(job.size))
        _normal_scores(job.scores, job.split)
        workers.run(_diagnose_one, &job, job.parameters, COST_PER_DRAW * job.size)
    return 0


cdef double ess_mean(const double* series, Py_ssize_t chains, Py_ssize_t length) except -1 nogil:
    if length < SHORTEST or chains < 1:
        return NAN
    with gil:
        return _ess_mean(series, chains, length)


cdef double _ess_mean(const double* series, Py_ssize_t chains, Py_ssize_t length) except -1:
    cdef Arena arena = Arena()
    cdef Py_ssize_t half = length // 2
    cdef double* halves
    cdef double largest
    with nogil:
        halves = arena.doubles(chains * length)
        largest = _gather(series, 1, chains, length, halves)
        if largest == INFINITY:
            return NAN
        _standardise(halves, chains * length, halves[0], _unit(largest), halves)
        return effective_size(halves, 2 * chains, half, centre(halves, 2 * chains, half))


cdef int _diagnose_one(void* context, Py_ssize_t parameter, int worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Diagnosis* out = job.out + parameter
    cdef Column column = _column(job.memory + worker * _column_bytes(job.size), job.size)
    cdef Py_ssize_t halves = 2 * job.chains
    cdef Spread spread
    cdef double low, high
    out[0] = Diagnosis(NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN)
    cdef double largest = _gather(job.draws + parameter, job.parameters, job.chains, job.length, column.draws)
    if largest == INFINITY:
        return 0

    _sort_runs(&column, job.split, job.size)
    out.median = _quantile(&column, 0.5)
    out.lower, out.upper = _quantile(&column, 0.025), _quantile(&column, 0.975)
    cdef double unit = _unit(largest)
    _standardise(column.draws, job.size, out.median, unit, column.series)
    spread = centre(column.series, 1, job.size)
    out.mean = out.median + spread.mean * unit
    out.sd = sqrt(spread.within * job.size / (job.size - 1)) * unit
    if job.length < SHORTEST:
        return 0

    spread = centre(column.series, halves, job.half)
    out.mcse_mean = out.sd / sqrt(effective_size(column.series, halves, job.half, spread))
    low, high = _quantile_ess(job, &column, 0.05), _quantile_ess(job, &column, 0.95)
    out.ess_tail = min(low, high)

    if job.split < job.size:
        _drop_middles(&column, job.split)
    cdef double median = _quantile(&column, 0.5)
    spread = _rank_normalise(job, &column, column.order, column.values)
    out.r_hat = _r_hat(spread, job.half)
    out.ess_bulk = effective_size(column.series, halves, job.half, spread)
    _fold(&column, median)
    out.r_hat = fmax(out.r_hat, _r_hat(_rank_normalise(job, &column, column.below, column.values), job.half))
    return 0


cdef double _gather(
    const double* source, Py_ssize_t stride, Py_ssize_t chains, Py_ssize_t length, double* out
) noexcept nogil:
    """Lay the draws out as Column.draws. Returns the largest magnitude; infinity for NaN too."""
    cdef Py_ssize_t half = length // 2, c, i
    cdef const double* chain
    cdef double* target
    cdef double largest = 0, size
    for c in range(chains):
        chain, target = source + c * length * stride, out + 2 * c * half
        for i in range(half):
            target[i] = chain[i * stride]
            target[half + i] = chain[(length - half + i) * stride]
        if length % 2:
            out[2 * chains * half + c] = chain[half * stride]
    for i in range(chains * length):
        size = fabs(out[i])
        if not size <= largest:
            if size != size:
                return INFINITY
            largest = size
    return largest


cdef double _unit(double largest) noexcept nogil:
    """A power of two to divide by, exactly, so that squares neither overflow nor vanish."""
    cdef int exponent = 0
    frexp(largest, &exponent)
    return ldexp(1, max(-1000, min(exponent, 1000)))


cdef void _standardise(const double* x, Py_ssize_t n, double origin, double unit, double* out) noexcept nogil:
    cdef double factor = 1 / unit
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * factor - origin * factor


cdef void _sort_runs(Column* column, Py_ssize_t split, Py_ssize_t size) noexcept nogil:
    cdef const double* draws = column.draws
    cdef uint32_t* first = column.first
    cdef uint32_t* run_of = column.run_of
    cdef Py_ssize_t i, runs = 1
    first[0] = run_of[0] = 0
    for i in range(1, size):
        first[runs] = <uint32_t>i  # kept only if a run starts here: no branch to mispredict
        runs += (draws[i] != draws[i - 1]) | (i == split)
        run_of[i] = <uint32_t>(runs - 1)
    first[runs] = <uint32_t>size
    for i in range(runs):
        column.values[i] = draws[first[i]]
    column.runs = runs
    argsort(column.values, runs, column.order, <uint64_t*>column.series)
    _count_below(column)


cdef inline uint32_t _run_length(const Column* column, uint32_t run) noexcept nogil:
    return column.first[run + 1] - column.first[run]


cdef void _count_below(Column* column) noexcept nogil:
    cdef uint32_t total = 0
    cdef Py_ssize_t i
    for i in range(column.runs):
        column.below[i] = total
        total += _run_length(column, column.order[i])
    column.below[column.runs] = total


cdef void _drop_middles(Column* column, Py_ssize_t split) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(column.runs):
        if column.first[column.order[i]] < split:
            column.order[kept] = column.order[i]
            kept += 1
    column.runs = kept
    _count_below(column)


cdef double _order_statistic(const Column* column, Py_ssize_t rank) noexcept nogil:
    cdef Py_ssize_t low = 0, high = column.runs, middle
    while high - low > 1:
        middle = (low + high) // 2
        if column.below[middle] <= rank:
            low = middle
        else:
            high = middle
    return column.values[column.order[low]]


cdef double _quantile(const Column* column, double probability) noexcept nogil:
    """Interpolated linearly, as NumPy does by default."""
    cdef double place = probability * (column.below[column.runs] - 1)
    cdef Py_ssize_t rank = <Py_ssize_t>place
    cdef double low = _order_statistic(column, rank), high = _order_statistic(column, rank + 1)
    return low if low == high else (1 - (place - rank)) * low + (place - rank) * high


cdef double _quantile_ess(const Job* job, Column* column, double probability) except -1 nogil:
    cdef double cut = _order_statistic(column, <Py_ssize_t>(probability * (job.size - 1)))
    cdef const double* draws = column.draws
    cdef double* series = column.series
    cdef Py_ssize_t i, halves = 2 * job.chains
    for i in range(job.split):
        series[i] = 1.0 if draws[i] <= cut else 0.0
    return effective_size(series, halves, job.half, centre(series, halves, job.half))


cdef void _fold(Column* column, double median) noexcept nogil:
    """Turn `values` into distances from the median, and write their order over `below`."""
    cdef double* distance = column.values
    cdef const uint32_t* order = column.order
    cdef double* ordered = column.series
    cdef Py_ssize_t i, low = 0, high = column.runs - 1, from_low
    for i in range(column.runs):
        distance[i] = fabs(distance[i] - median)
    for i in range(column.runs):
        ordered[i] = distance[order[i]]
    for i in range(column.runs - 1, -1, -1):
        from_low = ordered[low] > ordered[high]
        column.below[i] = order[high + (-from_low & (low - high))]
        low += from_low
        high = low + i - 1


cdef Spread _rank_normalise(
    const Job* job, Column* column, const uint32_t* order, const double* values
) noexcept nogil:
    """Leave each draw's normal score, centred, in `series`. Equal values share their mean rank."""
    cdef double* by_run = column.series + job.size
    cdef Py_ssize_t first = 0, last, i, below = 0, through
    while first < column.runs:
        last, through = first + 1, below + _run_length(column, order[first])
        while last < column.runs and values[order[last]] == values[order[first]]:
            through += _run_length(column, order[last])
            last += 1
        by_run[order[first]] = job.scores[below + through - 1]
        for i in range(first + 1, last):
            by_run[order[i]] = by_run[order[first]]
        first, below = last, through
    for i in range(job.split):
        column.series[i] = by_run[column.run_of[i]]
    return centre(column.series, 2 * job.chains, job.half)


cdef inline double _r_hat(Spread spread, Py_ssize_t length) noexcept nogil:
    return sqrt((1 + spread.between / spread.within) * (length - 1) / length)


cdef void _normal_scores(double* scores, Py_ssize_t n) noexcept nogil:
    """Blom's scores of the ranks 1, 1.5, ... n, to 1e-12, by Taylor series around a few exact ones."""
    cdef double step = 0.5 / (n + 0.25), z, slope, u, second, third, fourth, fifth
    cdef Py_ssize_t first = 0, anchor, i
    cdef int reach, j
    while first < n - 1:
        reach = <int>min(first // 80, (n - 2 - first) // 2)
        anchor = first + reach
        z = ndtri((anchor + 1.25) * step)
        slope = step * sqrt(2 * M_PI) * exp(z * z / 2)
        second, third = z / 2, (1 + 2 * z * z) / 6
        fourth, fifth = z * (7 + 6 * z * z) / 24, (7 + z * z * (46 + 24 * z * z)) / 120
        for j in range(-reach, reach + 1):
            u = j * slope
            scores[anchor + j] = z + u * (1 + u * (second + u * (third + u * (fourth + u * fifth))))
        first = anchor + reach + 1
    for i in range(n - 1):
        scores[2 * n - 2 - i] = -scores[i]


def statistics(draws, Workers workers=None):
    """A (parameters, 9) array, with the columns of `Diagnosis`, for draws (chains, length, parameters)."""
    chains, length, parameters = draws.shape
    out = np.empty((parameters, sizeof(Diagnosis) // sizeof(double)))
    diagnose(start(draws), chains, length, parameters, <Diagnosis*>start(out), workers or Workers())
    return out


def effective_draws(series):
    """The effective size, for its mean, of a (chains, length) series."""
    chains, length = series.shape
    return ess_mean(start(series), chains, length)
