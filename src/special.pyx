"""The few special functions that the families need, from their series and continued fractions.

Formula numbers are those of the NIST Digital Library of Mathematical Functions.
"""

from libc.math cimport exp, fabs, lgamma, log, log1p, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from robust_ext._core.generator cimport RUN
from robust_ext._core.vecmath cimport vector

from math import factorial

cdef enum:
    SHORT = 32  # a call this short is bound by latency, and gains nothing from being split
    SERIES_TERMS = 2048  # enough up to s = 11,000
    ALTERNATING_TERMS = 20

cdef double ALTERNATING_REACH = 1.5
cdef double[ALTERNATING_TERMS] INVERSE_FACTORIALS
INVERSE_FACTORIALS[:] = [1 / factorial(k) for k in range(ALTERNATING_TERMS)]


cdef inline double stirling_remainder(double x) noexcept nogil:
    """5.11.1, to rounding error for x >= 12."""
    cdef double t = 1 / x, q = t * t
    cdef double later = 1 / 1680.0 - q * (1 / 1188.0 - q * (691 / 360360.0 - q / 156))
    return t * (1 / 12.0 - q * (1 / 360.0 - q * (1 / 1260.0 - q * later)))


cdef double log_gamma_ratio(double x, double a) noexcept nogil:
    cdef double y = x, above = 1, below = 1, shifted = 0
    while y < 12:
        above *= y
        below *= y + a
        y += 1
    if y != x:
        shifted = log(above / below) + a * log(y / x)
    return (y + a - 0.5) * log1p(a / y) - a + stirling_remainder(y + a) - stirling_remainder(y) + shifted


cdef double saturation(double s) noexcept nogil:
    return s + 8.5 * sqrt(s) + 26


cdef void series(double s, const double* x, double largest, double* out, Py_ssize_t n) noexcept nogil:
    """8.5.1, with as many terms as `largest` needs. They are all positive, so nothing cancels."""
    cdef double[SERIES_TERMS] terms
    cdef double term = 1, total = 0, square = largest * largest, base, last_two, last_three, unit
    cdef int count = 0
    while term > 1e-16 * total and count < SERIES_TERMS:  # four terms to a division
        base = s + count
        last_two = (base + 3) * (base + 4)
        last_three = (base + 2) * last_two
        unit = largest / ((base + 1) * last_three)
        terms[count] = term
        terms[count + 1] = term * (unit * last_three)
        terms[count + 2] = term * (unit * largest * last_two)
        terms[count + 3] = term * (unit * square * (base + 4))
        total += term
        term *= unit * square * largest
        count += 4
    vector.polynomial(terms, count, x, 1 / largest, out, n)


cdef void alternating(double s, const double* x, double* out, Py_ssize_t n) noexcept nogil:
    """exp(-x) M(1, s + 1, x) by 8.7.1, which needs no exponential, for x up to ALTERNATING_REACH."""
    cdef double[ALTERNATING_TERMS] terms
    cdef int k
    for k in range(ALTERNATING_TERMS):
        terms[k] = s * INVERSE_FACTORIALS[k] / (s + k)
    vector.polynomial(terms, ALTERNATING_TERMS, x, -1, out, n)


cdef void any_size(double s, const double* x, double* out, Py_ssize_t n, bint damped) noexcept nogil:
    cdef double[RUN] damping
    cdef double largest = 1e-3
    cdef Py_ssize_t i
    for i in range(n):
        largest = max(largest, x[i])
    if damped:
        vector.affine(x, -1, 0, damping, n)
        vector.exp(damping, damping, n)
    series(s, x, largest, out, n)
    if damped:
        vector.multiply(out, damping, 1, out, n)


cdef void kummer(double s, const double* x, double* out, Py_ssize_t n, bint damped) noexcept nogil:
    # Far points need many more terms than the bulk, so they are gathered and summed apart.
    cdef double[RUN] far
    cdef int[RUN] places
    cdef double bulk = ALTERNATING_REACH if damped else 3 + s / 4
    cdef uint64_t bound, bits
    cdef Py_ssize_t i, count = 0
    if n <= SHORT:
        any_size(s, x, out, n, damped)
        return
    memcpy(&bound, &bulk, sizeof(bound))
    for i in range(n):
        memcpy(&bits, x + i, sizeof(bits))  # positive floats compare as their bits do, and faster
        places[count] = <int>i
        count += bits > bound
    if damped:
        alternating(s, x, out, n)
    else:
        series(s, x, bulk, out, n)
    if count:
        for i in range(count):
            far[i] = x[places[i]]
        any_size(s, far, far, count, damped)
        for i in range(count):
            out[places[i]] = far[i]


cdef double beta_fraction(double a, double b, double x) noexcept nogil:
    """8.17.22, by the forward recurrence. It converges quickly for x < (a + 1) / (a + b + 2)."""
    cdef double top = 1, bottom = 1, value = 1, last, odd, even, next_top, next_bottom, scale
    cdef double earlier_top = 0
    cdef int m
    for m in range(500):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        next_top, next_bottom = value + odd * earlier_top, 1 + odd * bottom
        top, scale = next_top + even * value, 1 / (next_bottom + even)
        last, value = value, top * scale
        earlier_top, bottom = next_top * scale, next_bottom * scale
        if fabs(value - last) <= 4e-16 * value:
            break
    return value


cdef double log_beta_tail(double a, double b, double t) noexcept nogil:
    cdef double square = t * t, x = 1 / (1 + square), log_x, log_rest
    if t < 1:
        log_x = -log1p(square)
        log_rest = 2 * log(t) + log_x
    else:
        log_rest = -log1p(1 / square)
        log_x = log_rest - 2 * log(t)
    cdef double log_front = a * log_x + b * (log_rest + log(a)) + log_gamma_ratio(a, b) - lgamma(b)
    if x < (a + 1) / (a + b + 2):
        return log_front + log(beta_fraction(a, b, x) / a)
    return log1p(-exp(log_front) * beta_fraction(b, a, square * x) / b)
