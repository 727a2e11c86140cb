"""Pareto-smoothed importance weights: Vehtari, Simpson, Gelman, Yao and Gabry (2024)."""

from libc.math cimport INFINITY, ceil, exp, expm1, fabs, isfinite, log, log1p, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc

from robust_ext._core.memory cimport start
from robust_ext._core.sorting cimport argsort

cdef enum:
    SHORTEST_TAIL = 5
    MOST_WEIGHTS = 1000000000
    SKIM = 16  # one weight in this many is sorted, to guess where the tail starts

cdef double LOG_TINY = -708.3964185322641  # of the smallest normal double
cdef double ROUNDING = 1e-9  # log weights that differ by less are equal


cdef int pareto_fit(
    double* log_weights, Py_ssize_t n, double efficiency, bint smooth, double* k
) except -1 nogil:
    k[0] = INFINITY
    if n < 2:
        return 0
    if n > MOST_WEIGHTS:
        with gil:
            raise ValueError(f"Pareto smoothing takes at most {MOST_WEIGHTS} weights, not {n}")
    # Not an Arena, which needs the GIL to make: this runs once per row, on every thread.
    cdef double* memory = <double*>malloc(4 * n * sizeof(double))
    if memory == NULL:
        with gil:
            raise MemoryError(f"could not allocate working memory for {n} weights")
    cdef double tail = n / 5.0
    if efficiency > 0:
        tail = min(tail, 3 * sqrt(n / efficiency))
    k[0] = _fit_tail(log_weights, n, max(<Py_ssize_t>ceil(tail), 1), smooth, memory)
    free(memory)
    return 0


cdef double _fit_tail(
    double* log_weights, Py_ssize_t n, Py_ssize_t size, bint smooth, double* memory
) noexcept nogil:
    cdef double* values = memory
    cdef double* excess = memory + n
    cdef uint32_t* place = <uint32_t*>(memory + 3 * n)
    cdef uint32_t* order = place + n
    cdef Py_ssize_t i, found = _largest(log_weights, n, size + 1, values, place, order, <uint64_t*>excess)
    if found == 0:
        return INFINITY
    cdef double top = values[order[found - 1]]
    if not isfinite(top):
        return INFINITY
    cdef double cut = max(values[order[found - 1 - size]] - top, LOG_TINY)
    if cut > -ROUNDING and size >= SHORTEST_TAIL:
        return 0
    while size > 0 and values[order[found - size]] - top <= cut:
        size -= 1
    if size < SHORTEST_TAIL:
        return INFINITY

    order += found - size
    cdef double floor = exp(cut), scale = 0, log_survival
    for i in range(size):
        excess[i] = floor * expm1(values[order[i]] - top - cut)
    cdef double k = _generalised_pareto(excess, size, &scale)
    if not (isfinite(k) and scale > 0):
        return INFINITY
    if smooth:
        for i in range(size):
            log_survival = log1p(-(i + 0.5) / size)
            excess[i] = scale * (expm1(-k * log_survival) / k if k != 0 else -log_survival)
            log_weights[place[order[i]]] = top + min(log(floor + excess[i]), 0)
    return k


cdef Py_ssize_t _largest(
    const double* x, Py_ssize_t n, Py_ssize_t wanted,
    double* values, uint32_t* place, uint32_t* order, uint64_t* scratch,
) noexcept nogil:
    """Copy at least the `wanted` largest, with their places and order. Returns how many; 0 for NaN."""
    cdef Py_ssize_t i, found = 0, skimmed = n // SKIM
    cdef Py_ssize_t margin = wanted // SKIM + <Py_ssize_t>(3 * sqrt(<double>wanted / SKIM)) + 2
    cdef double threshold = -INFINITY
    cdef bint missing = False
    for i in range(n):
        missing |= x[i] != x[i]
    if missing:
        return 0
    if margin < skimmed:
        for i in range(skimmed):
            values[i] = x[i * SKIM]
        argsort(values, skimmed, order, scratch)
        threshold = values[order[skimmed - margin]]
    while found < wanted:
        found = 0
        for i in range(n):
            place[found] = <uint32_t>i
            found += x[i] >= threshold
        threshold = -INFINITY
    for i in range(found):
        values[i] = x[place[i]]
    argsort(values, found, order, scratch)
    return found


cdef double _generalised_pareto(const double* x, Py_ssize_t n, double* scale) noexcept nogil:
    """Zhang and Stephens's (2009) estimate from sorted excesses, with the shape drawn a little to 1/2."""
    cdef Py_ssize_t j, points = 30 + <Py_ssize_t>sqrt(<double>n)
    cdef double quartile = x[<Py_ssize_t>(n / 4.0 + 0.5) - 1]
    cdef double theta, k, profile, weight, best = -INFINITY, total = 0, moment = 0
    for j in range(points):
        theta = 1 / x[n - 1] + (1 - sqrt(points / (j + 0.5))) / (3 * quartile)
        k = _mean_log(x, n, theta)
        profile = n * (log(-theta / k) - k - 1)
        if not isfinite(profile):
            continue
        if profile > best:
            weight = exp(best - profile)
            total, moment, best = total * weight, moment * weight, profile
        weight = exp(profile - best)
        total += weight
        moment += weight * theta
    theta = moment / total
    k = _mean_log(x, n, theta)
    scale[0] = -k / theta
    return (n * k + 5) / (n + 10)


cdef double _mean_log(const double* x, Py_ssize_t n, double theta) noexcept nogil:
    """The mean of log(1 - theta x), with one logarithm for each product that cannot overflow."""
    cdef double extreme = fabs(log1p(-theta * x[n - 1])), total = 0, even, odd
    cdef Py_ssize_t i, first = 0, last, run
    if not 1e-4 < extreme < 300:
        for i in range(n):
            total += log1p(-theta * x[i])
        return total / n
    run = 2 * <Py_ssize_t>(300 / extreme)
    while first < n - 1:
        last = min(first + run, n - n % 2)
        even = odd = 1
        for i in range(first, last, 2):
            even *= 1 - theta * x[i]
            odd *= 1 - theta * x[i + 1]
        total += log(even * odd)
        first = last
    if n % 2:
        total += log1p(-theta * x[n - 1])
    return total / n


def tail_shape(log_weights, double efficiency=1, bint smooth=False):
    """The Pareto k of a vector of log weights, which `smooth` changes in place."""
    cdef double* first = start(log_weights)
    cdef Py_ssize_t n = log_weights.size
    cdef double k = 0
    with nogil:
        pareto_fit(first, n, efficiency, smooth, &k)
    return k
