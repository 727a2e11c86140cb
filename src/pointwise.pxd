from robust_ext._core.target cimport Target

# For a reported draw, write its projection and the generator's state, and return the log determinant that
# each row's log density lacks: NaN outside the parameter space. With `Rows.project` and `Rows.lengths`
# that gives any tile of distances. `work` holds target.size + target.parameters.work_size doubles.
cdef double load(
    Target target, const double* draw, double* projection, double* state, double* work
) noexcept nogil
