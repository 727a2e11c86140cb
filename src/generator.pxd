from robust_ext._core.quadrature cimport Integral

cdef enum:
    RUN = 512  # the length of the scratch arrays that generators keep on the stack


cdef class Generator:
    # An error family in `dim` dimensions. Immutable, so safe to share between threads.
    # Array methods take residuals r of either sign, and work at the distance z = |r| * factor.
    cdef readonly int dim
    cdef readonly int n_shapes  # the learned shape parameters; fixed ones are built in
    cdef readonly int state_size  # doubles that `bind` writes; at least 1
    cdef readonly bint log_concave  # for every shape allowed, so that the likelihood has one mode
    cdef readonly double cost  # rough nanoseconds per element of `sum_log_density`

    # Prepare `state` for these values of the learned shapes. False if they are outside the domain.
    cdef bint bind(self, const double* shapes, double* state) noexcept nogil

    # The normalised log density of the standard member (location 0, scatter I). `out` may be `r`.
    cdef void log_density(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil

    # The sum of the above.
    cdef double sum_log_density(
        self, const double* state, const double* r, double factor, Py_ssize_t n
    ) noexcept nogil

    # psi(z) / z, where psi is minus the derivative of the log density in z. Finite, at z = 0 too.
    cdef void weight(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil

    # psi(z), at any z up to 1e300. `out` may be `r`.
    cdef void psi(
        self, const double* state, const double* r, double factor, double* out, Py_ssize_t n
    ) noexcept nogil

    # The variance of one coordinate; infinite if there is none.
    cdef double variance(self, const double* state) noexcept nogil

    # The log probability of a distance beyond z, or NaN where there is no closed form.
    cdef double closed_log_tail(self, const double* state, double z) noexcept nogil

    # The z of a kink or a distant bump, which the quadrature then need not find; or 0.
    cdef double landmark(self, const double* state) noexcept nogil

    # The integral of z**moment over the distribution, where log z is between `low` and `high`.
    cdef Integral integral(self, const double* state, double moment, double low, double high) noexcept nogil


# The log area of the unit sphere in `dim` dimensions.
cdef double log_sphere(int dim) noexcept nogil
