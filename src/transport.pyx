"""The map that makes the posterior near one mode look like a standard normal.

The stretch is the normal approximation to Student's t of Wallace (1959): z^2 = df log(1 + x^2 / df).
"""

from libc.math cimport copysign, exp, expm1, fabs, log, log1p, sqrt

from robust_ext._core.linalg cimport add_scaled, clip, dot, scale, times_upper
from robust_ext._core.vecmath cimport vector_exp, vector_log

cdef double WIDEST = 40  # in logs
cdef double NEAR_ZERO = 1e-6


cdef void forward(const Transport* t, double* points, int m, double* log_jacobians, double* work) noexcept nogil:
    cdef int i, tail
    cdef double* point
    cdef double z, x
    widths(t, points, m, work, log_jacobians)
    for i in range(m):
        point = points + i * t.size
        for tail in range(t.n_tails):
            z = dot(point, direction(t, tail), t.fast)
            x = stretch(z, t.tail_df[tail])
            add_scaled(point, x - z, direction(t, tail), t.fast)
            log_jacobians[i] += log_stretch(z, x, t.tail_df[tail])
        scale(point, work[i], t.fast)
    times_upper(points, m, t.size, t.frame, True)
    for i in range(m):
        add_scaled(points + i * t.size, 1, t.centre, t.size)


cdef void backward(
    const Transport* t, double* points, int m, double* log_jacobians, double* squares, double* work
) noexcept nogil:
    cdef int i, tail
    cdef double* point
    cdef double z, x
    for i in range(m):
        add_scaled(points + i * t.size, -1, t.centre, t.size)
    times_upper(points, m, t.size, t.inverse, True)
    widths(t, points, m, work, log_jacobians)
    for i in range(m):
        point = points + i * t.size
        if squares:
            squares[i] = dot(point, point, t.size)
        scale(point, 1 / work[i], t.fast)
        for tail in range(t.n_tails):
            x = dot(point, direction(t, tail), t.fast)
            z = unstretch(x, t.tail_df[tail])
            add_scaled(point, z - x, direction(t, tail), t.fast)
            log_jacobians[i] += log_stretch(z, x, t.tail_df[tail])


cdef void pull_gradient(const Transport* t, const double* z, double* gradient) noexcept nogil:
    cdef double width = width_at(t, z), outward, along, x, slope, bend, df, pull
    cdef int tail
    times_upper(gradient, 1, t.size, t.frame, False)
    scale(gradient, width, t.fast)
    outward = dot(z, gradient, t.fast)
    for tail in range(t.n_tails):
        along, df = dot(z, direction(t, tail), t.fast), t.tail_df[tail]
        if fabs(along) > NEAR_ZERO:
            x = stretch(along, df)
            slope = exp(log_stretch(along, x, df))
            bend = 1 / along - slope / x + 2 * along / df
            pull = dot(gradient, direction(t, tail), t.fast)
            outward += (x - along) * pull
            add_scaled(gradient, (slope - 1) * pull + bend, direction(t, tail), t.fast)
    add_scaled(gradient + t.fast, (1 - t.floor_share / width) * (outward + t.fast), t.widening, t.size - t.fast)


cdef double width_at(const Transport* t, const double* z) noexcept nogil:
    cdef double width, log_jacobian
    widths(t, z, 1, &width, &log_jacobian)
    return width


cdef double stretched_drop(double x, double df) noexcept nogil:
    cdef double z = unstretch(x, df)
    return 0.5 * z * z + log_stretch(z, x, df)


cdef void widths(const Transport* t, const double* z, int m, double* out, double* log_jacobians) noexcept nogil:
    """The widening of each point, and the log Jacobian of all but the stretch."""
    cdef int i
    for i in range(m):
        out[i] = clip(dot(z + i * t.size + t.fast, t.widening, t.size - t.fast), -WIDEST, WIDEST)
    vector_exp(out, out, m)
    for i in range(m):
        out[i] = t.floor_share + (1 - t.floor_share) * out[i]
    vector_log(out, log_jacobians, m)
    for i in range(m):
        log_jacobians[i] = t.log_determinant + t.fast * log_jacobians[i]


cdef inline const double* direction(const Transport* t, int tail) noexcept nogil:
    return t.tail_directions + tail * t.fast


cdef inline double stretch(double z, double df) noexcept nogil:
    return copysign(sqrt(df * expm1(z * z / df)), z)


cdef inline double unstretch(double x, double df) noexcept nogil:
    return copysign(sqrt(df * log1p(x * x / df)), x)


cdef inline double log_stretch(double z, double x, double df) noexcept nogil:
    return z * z / df + log(z / x) if fabs(z) > NEAR_ZERO else 0
