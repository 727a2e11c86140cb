# Evaluate any family from Cython, without the GIL. This file is the whole interface: nothing is linked.
#
#     capsule = family.capsule(dim)            # keep it alive for as long as `f` is used
#     cdef const family_t* f = from_capsule(capsule)

from cpython.pycapsule cimport PyCapsule_GetPointer

# Each function takes the struct itself first, and may be called from many threads at once. Residuals r
# are of either sign, or Mahalanobis distances; they are taken at z = |r| * factor. `out` may be `r`.
ctypedef struct family_t:
    int dim
    int n_shapes  # learned shapes, in the order of family.learned
    int state_size  # the doubles that the caller provides for `state`

    # Fill `state` for these learned shapes (NULL if there are none). False if they are out of range.
    bint (*bind)(const family_t* f, const double* shapes, double* state) noexcept nogil
    # The normalised log density at location 0 and scatter I. For a scale s, pass 1 / s and add -dim log s.
    void (*log_density)(
        const family_t* f, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil
    # The sum of those n values, found faster.
    double (*sum_log_density)(
        const family_t* f, const double* state, const double* r, double factor, Py_ssize_t n
    ) noexcept nogil
    # psi(z) / z, so that the log density's derivative in z is -z times this.
    void (*weight)(
        const family_t* f, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil


cdef inline const char* capsule_name() noexcept:
    return "robust_ext.family_t.1"  # the number changes if the struct does


cdef inline const family_t* from_capsule(object capsule) except NULL:
    return <const family_t*>PyCapsule_GetPointer(capsule, capsule_name())
