"""Another package's use of the public interface."""

from libc.math cimport log
from libc.stdlib cimport free, malloc

from robust_ext.c_api cimport family_t, from_capsule


def evaluate(family, int dim, shapes, residuals, double scale):
    """The total log density, and each residual's log density and weight."""
    capsule = family.capsule(dim)
    cdef const family_t* f = from_capsule(capsule)
    cdef double[2] learned
    cdef double[4] r = residuals, terms, weights
    cdef double total
    for i in range(f.n_shapes):
        learned[i] = shapes[i]
    cdef double* state = <double*>malloc(f.state_size * sizeof(double))
    try:
        with nogil:
            if not f.bind(f, learned, state):
                raise ValueError("shapes out of range")
            total = f.sum_log_density(f, state, r, 1 / scale, 4) - 4 * f.dim * log(scale)
            f.log_density(f, state, r, 1 / scale, terms, 4)
            f.weight(f, state, r, 1 / scale, weights, 4)
    finally:
        free(state)
    return total, terms, weights
