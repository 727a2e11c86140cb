from libc.math cimport sqrt

cdef enum:
    MOST_BENDS = 3

cdef struct Transport:
    # A map from a roughly standard z to theta, around one mode. In order: it stretches the tails along a
    # few directions; bends space along each of the last `n_bends` coordinates (the scale and the shapes);
    # widens the first `fast` (the coefficients) as the scale grows; and applies theta = centre + frame u.
    int size, fast, n_tails, n_bends
    double* centre
    double* frame  # upper, so that the other coordinates do not depend on the coefficients
    double* inverse
    double log_determinant
    # (n_bends, size): u gains bends[j] times `bow` of that coordinate, which none after it feels.
    double* bends
    double* widening  # the coefficients widen by floor_share + (1 - floor_share) exp(widening . u[fast:])
    double floor_share
    double* tail_directions  # orthonormal, of length `fast`
    double* tail_df

# These take m points in place, and write each one's log |d theta / d z|. `work` holds 4 m doubles.
cdef void forward(
    const Transport* t, double* points, int m, double* log_jacobians, double* work
) noexcept nogil
# `squares`, if not null, gets each point's |u|^2.
cdef void backward(
    const Transport* t, double* points, int m, double* log_jacobians, double* squares, double* work
) noexcept nogil

# Turn a log density's gradient in theta into the gradient in z of that plus the log Jacobian.
# `work` holds `size` doubles.
cdef void pull_gradient(const Transport* t, const double* z, double* gradient, double* work) noexcept nogil

# The widening at a point whose last coordinates are bent, as u has them.
cdef double width_at(const Transport* t, const double* u) noexcept nogil

# |theta - centre|^2 in the frame whose inverse is given. The difference in that frame is left in `work`.
cdef double separation(
    const double* theta, const double* centre, const double* inverse, int size, double* work
) noexcept nogil

# How far the log density of a stretched standard normal has fallen at x.
cdef double stretched_drop(double x, double df) noexcept nogil


cdef inline double bow(double z) noexcept nogil:
    """Quadratic near zero and straight far out, with a mean of about zero under a standard normal."""
    return sqrt(4 + z * z) - 2.216
