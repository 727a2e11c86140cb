"""The effective size of several chains, by Geyer's (1992) initial monotone sequence."""

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport log10
from scipy.linalg.cython_blas cimport ddot

import numpy as np

cdef enum:
    DIRECT_LAGS = 256  # about the cost of all lags by Fourier transform
    STRETCH = 8192  # BLAS keeps a dot product this short on one thread


cdef Spread centre(double* series, Py_ssize_t chains, Py_ssize_t length) noexcept nogil:
    cdef Spread spread = Spread(0, 0, 0)
    cdef double mean, step
    cdef double* chain
    cdef Py_ssize_t c, i
    for c in range(chains):
        chain = series + c * length
        mean = _sum(chain, length) / length
        for i in range(length):
            chain[i] -= mean
        step = mean - spread.mean
        spread.mean += step / (c + 1)
        spread.between += step * (mean - spread.mean)
    spread.between /= max(chains - 1, 1)
    spread.within = _autocovariance(series, chains, length, 0)
    return spread


cdef double effective_size(
    double* centred, Py_ssize_t chains, Py_ssize_t length, Spread spread
) except -1 nogil:
    """As in Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). A constant series counts in full."""
    cdef double size = <double>chains * length, variance = spread.within + spread.between
    if variance == 0:
        return size
    cdef double unbiased = spread.within * length / (length - 1)
    cdef double even = 1, odd = 1 - (unbiased - _autocovariance(centred, chains, length, 1)) / variance
    cdef double pair = even + odd, total = 0
    cdef Py_ssize_t lag = 2
    while lag < length - 2 and even + odd > 0:
        pair = min(pair, even + odd)
        total += pair
        if lag == DIRECT_LAGS:
            with gil:
                _all_autocovariances(centred, chains, length)
        if lag < DIRECT_LAGS:
            even = _autocovariance(centred, chains, length, lag)
            odd = _autocovariance(centred, chains, length, lag + 1)
        else:
            even, odd = centred[lag], centred[lag + 1]
        even = 1 - (unbiased - even) / variance
        odd = 1 - (unbiased - odd) / variance
        lag += 2
    if even + odd < 0:
        even = max(even, 0)
    return size / max(2 * total - 1 + even, 1 / log10(size))


cdef double _sum(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double lanes[8]
    cdef double total = 0
    cdef Py_ssize_t i, j
    for j in range(8):
        lanes[j] = 0
    for i in range(n // 8):
        for j in range(8):
            lanes[j] += x[8 * i + j]
    for j in range(8):
        total += lanes[j]
    for i in range(n - n % 8, n):
        total += x[i]
    return total


cdef double _autocovariance(
    double* centred, Py_ssize_t chains, Py_ssize_t length, Py_ssize_t lag
) noexcept nogil:
    cdef double total = 0
    cdef double* first
    cdef Py_ssize_t c, i
    cdef int count, one = 1
    for c in range(chains):
        i = 0
        while i < length - lag:
            first = centred + c * length + i
            count = <int>min(length - lag - i, <Py_ssize_t>STRETCH)
            total += ddot(&count, first, &one, first + lag, &one)
            i += count
    return total / (<double>chains * length)


cdef int _all_autocovariances(double* centred, Py_ssize_t chains, Py_ssize_t length) except -1:
    """Write every lag over the first chain, so that a stuck chain does not cost its length squared."""
    memory = PyMemoryView_FromMemory(<char*>centred, chains * length * sizeof(double), PyBUF_WRITE)
    series = np.frombuffer(memory).reshape(chains, length)
    padded = 1 << int(2 * length - 1).bit_length()
    power = 0
    for chain in series:
        spectrum = np.fft.rfft(chain, padded)
        power = power + spectrum.real**2 + spectrum.imag**2
    series[0] = np.fft.irfft(power, padded)[:length] / (chains * length)
    return 0
