# `out` may be `x`. Special values behave as in libm.
cdef void vector_log(const double* x, double* out, Py_ssize_t n) noexcept nogil
cdef void vector_exp(const double* x, double* out, Py_ssize_t n) noexcept nogil
