# The shape k of the upper tail of exp(log_weights), which may hold -inf. With `smooth`, that tail is
# replaced in place by its fitted quantiles. `efficiency` is the draws' ESS over their number.
# k is 0 if the largest weights are all equal, and infinite (nothing smoothed) if no tail can be fitted:
# NaN, +inf, or fewer than five weights in the tail.
cdef int pareto_fit(
    double* log_weights, Py_ssize_t n, double efficiency, bint smooth, double* k
) except -1 nogil
