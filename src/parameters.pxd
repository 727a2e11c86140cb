from robust_ext._core.memory cimport Arena
from robust_ext._core.priors cimport ScalarPriors
from robust_ext._core.rows cimport Rows
from robust_ext._core.shear cimport Shear


cdef class Parameters:
    # A point has three forms, each of `size` numbers:
    #   values  coefficients of the centred data, then if the scatter is learned each response's
    #           regression on the earlier ones' residuals and its conditional scale, then the shapes;
    #   theta   the values, with every bounded one mapped to the real line, and the scales less any `shear`;
    #   draw    what is reported: the user's coefficients, scales, correlations and shapes.
    # Unchanged once a fit has set its shear: methods take `work`, of `work_size` doubles.
    cdef readonly int size
    cdef int n_coefficients, first_scale, first_shape, n_scales, n_shapes, work_size
    cdef Rows rows
    cdef Shear shear
    cdef double* low
    cdef double* high
    cdef ScalarPriors coefficient_priors, scale_priors, shape_priors
    cdef const double* joint_mean  # a multivariate normal prior on the coefficients, if not null
    cdef const double* joint_root  # upper R, with R'R its precision
    cdef const double* known_root  # upper A, with A A' the inverse of a known scatter
    cdef const double* wishart  # a scale matrix S, adding -tr(S / scatter) / 2, if not null
    cdef double determinant_power, scale_power, log_constant, known_log_determinant
    cdef Arena arena
    cdef object owner

    # Returns the log Jacobian. `slopes`, if not null, gets d value / d theta, then d log Jacobian / d theta.
    cdef double unpack(self, const double* theta, double* values, double* slopes) noexcept nogil
    # False if a value was outside its bounds, and has been moved inside.
    cdef bint pack(self, const double* values, double* theta) noexcept nogil

    cdef double sheared(self, const double* theta) noexcept nogil
    # Complete a gradient in theta: `slopes` leave out that the shapes move the scales.
    cdef void pull_shear(self, const double* theta, double in_scales, double* gradient) noexcept nogil
    # `power` times the log of the family's own width at these shapes. Its derivatives are added to
    # `gradient`, if that is not null.
    cdef double log_width(self, const double* theta, double power, double* gradient) noexcept nogil

    cdef void report(self, const double* values, double* draw, double* work) noexcept nogil
    # False if the scales and correlations make no scatter matrix.
    cdef bint read(self, const double* draw, double* values, double* work) noexcept nogil
    # Values from the user's coefficients and the upper A, with the shapes at their priors' centres.
    cdef void assemble(self, const double* coefficients, const double* root, double* values) noexcept nogil

    # The upper A, with A A' the inverse scatter.
    cdef void root(self, const double* values, double* out) noexcept nogil
    # Writes the projection, and returns the log determinant of A.
    cdef double project(self, const double* values, double* projection, double* work) noexcept nogil

    # The log density of the values. With `gradient`, its derivatives are written there, apart from those
    # that pass through A: these are added to `pull`, a gradient in the projection.
    cdef double log_prior(
        self, const double* values, double log_root, double* gradient, double* pull, double* work
    ) noexcept nogil
    # Add a gradient in the projection to a gradient in the values.
    cdef void pull_back(
        self, const double* values, const double* pull, double* gradient, double* work
    ) noexcept nogil
    # The coefficient priors' rough precision, in the corner of a (size, size) matrix. False if it is zero.
    cdef bint prior_precision(self, double* out, double* work) noexcept nogil

    cdef double scatter_prior(
        self, const double* values, double log_root, double* gradient, double* pull, double* work
    ) noexcept nogil


cdef inline int link(Parameters parameters, int earlier, int response) noexcept nogil:
    """The place of a response's regression on an earlier one."""
    return parameters.n_coefficients + response * (response - 1) // 2 + earlier
