from robust_ext._core.mixture cimport Mixture

# One EM step towards m weighted points. `efficiency` is their ESS over their number, weights aside.
cdef int adapt(
    Mixture mixture, const double* theta, const double* weights, Py_ssize_t m, double efficiency
) except -1 nogil

# Add a copy of the component nearest to a point, centred on it. False if the mixture is full.
cdef int cover(Mixture mixture, const double* point, double weight, double width) except -1 nogil
