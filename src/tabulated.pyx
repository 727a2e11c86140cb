"""A generator read from a table of polynomial pieces; robust_ext.families.tabulation makes the table."""

from libc.math cimport INFINITY, NAN, exp, expm1, fabs, log

from robust_ext._core.generator cimport RUN
from robust_ext._core.memory cimport start
from robust_ext._core.shaped cimport CONSTANT, Shaped
from robust_ext._core.vecmath cimport CELL_BITS, PIECE_TERMS, Pieces, vector

import numpy as np

# The table's argument is z up to here, and KNEE (1 + log(z / KNEE)) beyond.
cdef double knee = 2.0**16
KNEE = knee
TERMS = PIECE_TERMS


cdef class Tabulated(Shaped):
    """Past the last edge, at z = end, log g changes by slope ((z / end)**power - 1) / power."""

    cdef Pieces values, slopes
    cdef double end, slope, power
    cdef tuple kept

    def __init__(self, dim, edges, coefficients, double slope, double power):
        edges, coefficients = np.array(edges, dtype=float), np.array(coefficients, dtype=float, order="C")
        if not (
            edges.ndim == 1 and coefficients.shape == (edges.size - 1, TERMS) and edges.size > 1
            and edges[0] == 0 and (np.diff(edges) > 0).all() and 1e-300 < edges[1]
            and edges.max() < 400 * knee and np.isfinite(coefficients).all()
        ):
            raise ValueError("its table is damaged")
        derivatives = np.roll(-coefficients * np.arange(TERMS), -1, axis=1)
        shift = 52 - CELL_BITS
        first, last = (edges[[1, edges.size - 1]] / [2, 1]).view(np.int64) >> shift
        cells = (np.arange(first, last + 1) << shift).view(float)
        first_piece = (np.searchsorted(edges[:edges.size - 1], cells, "right") - 1).astype(np.intc)
        self.kept = edges, coefficients, derivatives, first_piece
        self.values = Pieces(
            start(edges), start(coefficients), <int*><size_t>first_piece.ctypes.data, cells[0], edges.max()
        )
        self.slopes = self.values
        self.slopes.coefficients = start(derivatives)
        self.end = self.values.highest
        if self.end > knee:
            self.end = knee * exp(self.end / knee - 1)
        self.slope, self.power = slope, power
        self.needs_costly, self.cost = True, 1.9
        Shaped.__init__(self, dim)

    cdef double costly(self, const double* state) noexcept nogil:
        cdef double constant = Shaped.costly(self, state)
        # A tail that still matters at the end of the floats cannot be told from one that diverges.
        cdef double unseen = self.integral(state, 0, log(1e150), INFINITY).log_value + constant
        return constant if unseen < log(1e-4) else NAN

    cdef bint read(
        self, const Pieces* pieces, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        """True if any point is past the knee or the end."""
        cdef bint far = vector.distance(r, factor, 0, min(knee, self.end), out, n)
        cdef Py_ssize_t i
        if far and self.end > knee:
            for i in range(n):
                if out[i] == knee:
                    out[i] = min(knee * (1 + log(fabs(r[i] * factor) / knee)), pieces.highest)
        vector.piecewise(pieces, out, out, n)
        return far

    cdef void log_density(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] values
        cdef double past
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            if self.read(&self.values, r + i, factor, values, m):
                for j in range(m):
                    if fabs(r[i + j] * factor) > self.end:
                        past = max(log(fabs(r[i + j] * factor)) - log(self.end), 1e-300)
                        if self.power:
                            past = expm1(self.power * past) / self.power
                        values[j] += self.slope * past
            vector.affine(values, 1, state[CONSTANT], out + i, m)

    cdef void psi(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil:
        cdef double[RUN] values
        cdef double z
        cdef Py_ssize_t i, j, m
        for i from 0 <= i < n by RUN:
            m = min(n - i, RUN)
            self.read(&self.slopes, r + i, factor, values, m)
            for j in range(m):
                z = fabs(r[i + j] * factor)
                if not z > self.end:
                    out[i + j] = values[j] * (knee / z) if z > knee else values[j]
                elif self.slope == -INFINITY:
                    out[i + j] = INFINITY
                else:
                    out[i + j] = -self.slope * exp(self.power * (log(z) - log(self.end)) - log(z))
