"""Independent priors on a vector of scalars."""

from libc.math cimport log

from robust_ext._core.generator cimport Generator
from robust_ext._core.memory cimport Arena

KINDS = {
    "flat": FLAT,
    "power": POWER,
    "elliptical": ELLIPTICAL,
    "gamma": GAMMA,
    "inverse_gamma": INVERSE_GAMMA,
    "log_normal": LOG_NORMAL,
}


cdef class ScalarPriors:
    """Immutable. Each entry is (kind, a, b, log_constant, low, high, typical, precision, generator)."""

    def __init__(self, entries):
        cdef Scalar* entry
        cdef Generator generator
        cdef int i
        self.size = len(entries)
        self.arena = Arena()
        self.entries = <Scalar*>self.arena.take(self.size * sizeof(Scalar))
        self.generators, self.flat = [], True
        for i in range(self.size - 1, -1, -1):
            entry = self.entries + i
            (
                kind, entry.a, entry.b, entry.log_constant, entry.low, entry.high,
                entry.typical, entry.precision, generator,
            ) = entries[i]
            entry.kind = KINDS[kind]
            entry.run = 1
            self.flat = self.flat and entry.kind == FLAT and entry.log_constant == 0
            if entry.kind == ELLIPTICAL:
                self.generators.append(generator)
                entry.generator = <void*>generator
                entry.state = self.arena.doubles(generator.state_size)
                generator.bind(NULL, entry.state)
                if i + 1 < self.size and entry[1].generator == entry.generator:
                    entry.run += entry[1].run

    cdef double log_density(self, const double* x, double* slopes, double* work) noexcept nogil:
        cdef double total = 0, slope
        cdef const Scalar* entry
        cdef int i = 0
        while i < self.size:
            entry = self.entries + i
            if entry.kind == ELLIPTICAL:
                total += elliptical(
                    <Generator>entry.generator, entry, x + i, slopes + i if slopes else NULL, work
                )
            else:
                total += entry.log_constant + kernel(entry, x[i], &slope)
                if slopes:
                    slopes[i] = slope
            i += entry.run
        return total


cdef double elliptical(
    Generator generator, const Scalar* run, const double* x, double* slopes, double* z
) noexcept nogil:
    """Location a and scale b: one pass of the family's own density over the run."""
    cdef double total = 0
    cdef int i
    for i in range(run.run):
        z[i] = (x[i] - run[i].a) / run[i].b
        total += run[i].log_constant
    if slopes:
        generator.weight(run.state, z, 1, slopes, run.run)
        for i in range(run.run):
            slopes[i] *= -z[i] / run[i].b
    return total + generator.sum_log_density(run.state, z, 1, run.run)


cdef inline double kernel(const Scalar* prior, double x, double* slope) noexcept nogil:
    cdef double a = prior.a, b = prior.b, z
    if prior.kind == FLAT:
        slope[0] = 0
        return 0
    if prior.kind == POWER:
        slope[0] = a / x
        return a * log(x)
    if prior.kind == GAMMA:
        slope[0] = (a - 1) / x - b
        return (a - 1) * log(x) - b * x
    if prior.kind == INVERSE_GAMMA:
        slope[0] = (b / x - a - 1) / x
        return -(a + 1) * log(x) - b / x
    z = (log(x) - a) / b
    slope[0] = -(z / b + 1) / x
    return -0.5 * z * z - log(x)
