cdef struct Transport:
    # A map from a roughly standard z to theta, around one mode. In order: it stretches the tails along a
    # few directions, widens the first `fast` coordinates (the coefficients) as the scale grows, and
    # applies theta = centre + frame u.
    int size, fast, n_tails
    double* centre
    double* frame  # upper, so that the other coordinates do not depend on the coefficients
    double* inverse
    double log_determinant
    double* widening  # the coefficients widen by floor_share + (1 - floor_share) exp(widening . z[fast:])
    double floor_share
    double* tail_directions  # orthonormal, of length `fast`
    double* tail_df

# These take m points in place, and write each one's log |d theta / d z|. `work` holds m doubles.
cdef void forward(const Transport* t, double* points, int m, double* log_jacobians, double* work) noexcept nogil
# `squares`, if not null, gets each point's |u|^2.
cdef void backward(
    const Transport* t, double* points, int m, double* log_jacobians, double* squares, double* work
) noexcept nogil

# Turn a log density's gradient in theta into the gradient in z of that plus the log Jacobian.
cdef void pull_gradient(const Transport* t, const double* z, double* gradient) noexcept nogil

cdef double width_at(const Transport* t, const double* z) noexcept nogil

# How far the log density of a stretched standard normal has fallen at x.
cdef double stretched_drop(double x, double df) noexcept nogil
