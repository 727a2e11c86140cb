# The smallest value such that those no larger weigh at least `weight` together. Null `weights` are
# ones. Both arrays are reordered. With NaN about it still ends, but at any value.
cdef double select(double* values, double* weights, Py_ssize_t n, double weight) noexcept nogil

cdef void sort(double* values, Py_ssize_t n) noexcept nogil

# The place of the first largest value.
cdef Py_ssize_t largest(const double* values, Py_ssize_t n) noexcept nogil
