"""Chooses the vector kernels: the widest that the processor runs, or those ROBUST_EXT_KERNELS names."""

from robust_ext._core.memory cimport start

import os

import numpy as np

cdef extern from "vecmath/kernels.h":
    const Kernels* rx_supported(int index)


def supported():
    """The names of the kernels that this processor can run, narrowest first."""
    names = []
    while rx_supported(len(names)) != NULL:
        names.append(rx_supported(len(names)).name.decode())
    return names


def active():
    """The name of the kernels in use."""
    return vector.name.decode()


cdef const Kernels* named(name) except NULL:
    names = supported()
    if name not in names:
        raise ValueError(f"ROBUST_EXT_KERNELS is {name!r}, but this build and processor run only {names}")
    return rx_supported(names.index(name))


vector = named(os.environ.get("ROBUST_EXT_KERNELS") or supported().pop())


cdef void vector_log(const double* x, double* out, Py_ssize_t n) noexcept nogil:
    vector.log(x, out, n)


cdef void vector_exp(const double* x, double* out, Py_ssize_t n) noexcept nogil:
    vector.exp(x, out, n)


def elementary(x, kernels):
    """The log, exp and expm1 of a vector by the named kernels, to check them on a new platform."""
    cdef const Kernels* chosen = named(kernels)
    logs, exps, excesses = np.empty((3, x.size))
    chosen.log(start(x), start(logs), x.size)
    chosen.exp(start(x), start(exps), x.size)
    chosen.expm1(start(x), start(excesses), x.size)
    return logs, exps, excesses
