from libc.stdint cimport uint32_t, uint64_t

# Fill `order` with the positions of `values` (no NaN, fewer than 2**32) from smallest to largest.
# `scratch` holds 2 * n.
cdef void argsort(const double* values, Py_ssize_t n, uint32_t* order, uint64_t* scratch) noexcept nogil
