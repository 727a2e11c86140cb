# log Gamma(x + a) - log Gamma(x) - a log x, which stays accurate when x is huge.
cdef double log_gamma_ratio(double x, double a) noexcept nogil

# The x beyond which the lower incomplete gamma function of s is complete, to rounding error.
cdef double saturation(double s) noexcept nogil

# Kummer's M(1, s + 1, x) = s x**-s exp(x) gamma(s, x), at n <= RUN points with 0 <= x <= saturation(s).
# If `damped`, exp(-x) times that. `out` may not be `x`.
cdef void kummer(double s, const double* x, double* out, Py_ssize_t n, bint damped) noexcept nogil

# log I_x(a, b), the regularised incomplete beta function, at x = 1 / (1 + t**2).
cdef double log_beta_tail(double a, double b, double t) noexcept nogil
