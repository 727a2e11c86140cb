# Writes the logarithm of the integrand at n points. It may be -inf.
ctypedef void (*LogIntegrand)(void* context, const double* x, double* out, Py_ssize_t n) noexcept nogil

cdef struct Integral:
    double log_value
    double error  # an estimate, relative to the value

# Over the `count` rising `breaks` (at most 32), refined until the error is below `tolerance` or the
# effort is spent.
cdef Integral integrate(
    LogIntegrand integrand, void* context, const double* breaks, int count, double tolerance
) noexcept nogil
