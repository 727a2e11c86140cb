cdef struct Spread:
    double mean
    double within  # the chains' mean variance, with divisor `length`
    double between  # the variance of the chains' means

# Subtract each chain's mean from a C-ordered (chains, length) series of moderate magnitude.
cdef Spread centre(double* series, Py_ssize_t chains, Py_ssize_t length) noexcept nogil

# The effective size of a series that `centre` has seen, which is overwritten. `length` is at least 2.
cdef double effective_size(
    double* centred, Py_ssize_t chains, Py_ssize_t length, Spread spread
) except -1 nogil
