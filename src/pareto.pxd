# The shape k of the upper tail of exp(log_weights), which may hold -inf. With `smooth`, that tail is
# replaced in place by its fitted quantiles. `efficiency` is the draws' ESS over their number.
cdef int pareto_fit(
    double* log_weights, Py_ssize_t n, double efficiency, bint smooth, double* k
) except -1 nogil
