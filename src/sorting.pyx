"""A linear-time sort for draws: two radix passes over a coarse key, then the few that share a key."""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

cdef enum:
    FEW = 32  # sorted by insertion
    WIDEST_DIGIT = 11
    OCTAVE_BITS = 4


cdef void argsort(const double* values, Py_ssize_t n, uint32_t* order, uint64_t* scratch) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        order[i] = <uint32_t>i
    _sort(values, n, order, scratch, scratch + n)


cdef void _sort(
    const double* values, Py_ssize_t n, uint32_t* order, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Each level narrows the range of values at least a hundredfold, which bounds the recursion."""
    cdef Py_ssize_t first = 0, last
    if n <= FEW:
        _insertion_sort(values, n, order)
    elif _sort_by_key(values, n, order, items, spare):
        while first < n - 1:
            last = first + 1
            while last < n and items[last] >> 32 == items[first] >> 32:
                last += 1
            if last - first > 1:
                _sort(values, last - first, order + first, items + first, spare)
            first = last


cdef void _insertion_sort(const double* values, Py_ssize_t n, uint32_t* order) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef uint32_t moved
    for i in range(1, n):
        moved, j = order[i], i
        while j > 0 and values[order[j - 1]] > values[moved]:
            order[j] = order[j - 1]
            j -= 1
        order[j] = moved


cdef inline int64_t _bits(double x) noexcept nogil:
    cdef int64_t bits = 0
    memcpy(&bits, &x, sizeof(double))
    return bits


cdef bint _sort_by_key(
    const double* values, Py_ssize_t n, uint32_t* order, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Leave (key, position) pairs sorted in `items` and `order`. False if all values are equal.

    The key is the distance from a typical value as a short floating-point number, so it resolves
    the bulk and heavy tails alike.
    """
    cdef uint32_t low[1 << WIDEST_DIGIT]
    cdef uint32_t high[1 << WIDEST_DIGIT]
    cdef double centre = values[order[n // 2]], value
    cdef int64_t widest = 0, floor, size, sign
    cdef uint32_t key, mask, low_total = 0, high_total = 0
    cdef uint64_t item
    cdef Py_ssize_t i
    cdef int digit = 6, shift
    while digit < WIDEST_DIGIT and n > 2 << digit:
        digit += 1
    mask = (1 << digit) - 1
    shift = 52 - (2 * digit - 1 - OCTAVE_BITS)

    for i in range(n):
        value = values[order[i]]
        size = 0 if value == centre else _bits(fabs(value - centre))  # equal infinities are 0 apart
        spare[i] = size
        widest = max(widest, size)
    if widest == 0:
        return False
    cdef int64_t middle = 1 << (2 * digit - 1)
    floor = max((widest >> shift) - middle + 1, 0)
    if floor == 0:  # subnormal distances
        while widest >> shift < middle // 2 and shift > 0:
            shift -= 1

    memset(low, 0, sizeof(uint32_t) << digit)
    memset(high, 0, sizeof(uint32_t) << digit)
    for i in range(n):
        size = max(<int64_t>(spare[i] >> shift) - floor, 0)
        sign = -<int64_t>(values[order[i]] < centre)
        key = <uint32_t>(middle + (size ^ sign))
        items[i] = <uint64_t>key << 32 | order[i]
        low[key & mask] += 1
        high[key >> digit] += 1
    for i in range(mask + 1):
        low[i], low_total = low_total, low_total + low[i]
        high[i], high_total = high_total, high_total + high[i]
    for i in range(n):
        item = items[i]
        key = item >> 32 & mask
        spare[low[key]] = item
        low[key] += 1
    for i in range(n):
        item = spare[i]
        key = <uint32_t>(item >> (32 + digit))
        items[high[key]] = item
        high[key] += 1
    for i in range(n):
        order[i] = <uint32_t>items[i]
    return True
