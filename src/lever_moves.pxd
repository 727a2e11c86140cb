from numpy.random cimport bitgen_t

from robust_ext._core.levers cimport Levers

# Write a candidate, and return the log of its acceptance ratio apart from the posterior's.
# `work` holds size + parameters.work_size doubles.
cdef double lever_move(
    Levers levers, bitgen_t* stream, const double* theta, double* candidate, double* work
) noexcept nogil
