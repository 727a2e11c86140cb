"""The map that makes the posterior near one mode look like a standard normal.

The stretch is the normal approximation to Student's t of Wallace (1959): z^2 = df log(1 + x^2 / df).
"""

from libc.math cimport copysign, exp, expm1, fabs, log, log1p, sqrt

from robust_ext._core.linalg cimport add_scaled, clip, copy, dot, fill, scale, times_upper
from robust_ext._core.vecmath cimport vector_exp, vector_log

cdef double WIDEST = 40  # in logs
cdef double NEAR_ZERO = 1e-6


cdef void forward(
    const Transport* t, double* points, int m, double* log_jacobians, double* work
) noexcept nogil:
    cdef int i, j, tail
    cdef double* point
    cdef double* bows = work + m
    cdef double z, x
    for i in range(m):
        log_jacobians[i] = bend(t, points + i * t.size, bows + i * MOST_BENDS)
    widen(t, points, m, work, log_jacobians)
    for i in range(m):
        point = points + i * t.size
        for tail in range(t.n_tails):
            z = dot(point, direction(t, tail), t.fast)
            x = stretch(z, t.tail_df[tail])
            add_scaled(point, x - z, direction(t, tail), t.fast)
            log_jacobians[i] += log_stretch(z, x, t.tail_df[tail])
        scale(point, work[i], t.fast)
        for j in range(t.n_bends):
            add_scaled(point, bows[i * MOST_BENDS + j], t.bends + j * t.size, t.fast)
    times_upper(points, m, t.size, t.frame, True)
    for i in range(m):
        add_scaled(points + i * t.size, 1, t.centre, t.size)


cdef void backward(
    const Transport* t, double* points, int m, double* log_jacobians, double* squares, double* work
) noexcept nogil:
    cdef int i, tail
    cdef double* point
    cdef double* slopes = work + m
    cdef double z, x
    for i in range(m):
        add_scaled(points + i * t.size, -1, t.centre, t.size)
    times_upper(points, m, t.size, t.inverse, True)
    fill(log_jacobians, 1, m)
    widen(t, points, m, work, log_jacobians)
    for i in range(m):
        point = points + i * t.size
        if squares:
            squares[i] = dot(point, point, t.size)
        slopes[i] = unbend(t, point)
        scale(point, 1 / work[i], t.fast)
        for tail in range(t.n_tails):
            x = dot(point, direction(t, tail), t.fast)
            z = unstretch(x, t.tail_df[tail])
            add_scaled(point, z - x, direction(t, tail), t.fast)
            log_jacobians[i] += log_stretch(z, x, t.tail_df[tail])
    vector_log(slopes, slopes, m)
    add_scaled(log_jacobians, 1, slopes, m)


cdef void pull_gradient(const Transport* t, const double* z, double* gradient, double* work) noexcept nogil:
    cdef double bows[MOST_BENDS]
    cdef double pulls[MOST_BENDS]
    cdef double width, outward, along, x, slope, df, pull, root
    cdef int slow = t.size - t.fast, tail, j, c
    copy(work, z, t.size)
    bend(t, work, bows)
    width = width_at(t, work)
    times_upper(gradient, 1, t.size, t.frame, False)
    for j in range(t.n_bends):
        pulls[j] = dot(gradient, t.bends + j * t.size, t.fast)
    scale(gradient, width, t.fast)
    outward = dot(z, gradient, t.fast)
    for tail in range(t.n_tails):
        along, df = dot(z, direction(t, tail), t.fast), t.tail_df[tail]
        if fabs(along) > NEAR_ZERO:
            x = stretch(along, df)
            slope = exp(log_stretch(along, x, df))
            pull = dot(gradient, direction(t, tail), t.fast)
            outward += (x - along) * pull
            pull = (slope - 1) * pull + 1 / along - slope / x + 2 * along / df
            add_scaled(gradient, pull, direction(t, tail), t.fast)
    add_scaled(gradient + t.fast, (1 - t.floor_share / width) * (outward + t.fast), t.widening, slow)
    for j in range(t.n_bends):
        pulls[j] += dot(gradient + t.fast, t.bends + j * t.size + t.fast, slow)
    for j in range(t.n_bends):
        c = t.size - t.n_bends + j
        root, slope = bows[j] - bow(0) + 2, t.bends[j * t.size + c]
        gradient[c] += pulls[j] * z[c] / root + 4 * slope / (root * root * (root + slope * z[c]))


cdef double width_at(const Transport* t, const double* u) noexcept nogil:
    cdef double width, jacobian = 1
    widen(t, u, 1, &width, &jacobian)
    return width


cdef double separation(
    const double* theta, const double* centre, const double* inverse, int size, double* work
) noexcept nogil:
    copy(work, theta, size)
    add_scaled(work, -1, centre, size)
    times_upper(work, 1, size, inverse, True)
    return dot(work, work, size)


cdef double stretched_drop(double x, double df) noexcept nogil:
    cdef double z = unstretch(x, df)
    return 0.5 * z * z + log_stretch(z, x, df)


cdef void widen(const Transport* t, const double* u, int m, double* out, double* jacobians) noexcept nogil:
    """Write each point's widening, and turn the Jacobian so far into the log of it times the rest."""
    cdef int i
    vector_log(jacobians, jacobians, m)
    for i in range(m):
        out[i] = clip(dot(u + i * t.size + t.fast, t.widening, t.size - t.fast), -WIDEST, WIDEST)
    vector_exp(out, out, m)
    for i in range(m):
        out[i] = t.floor_share + (1 - t.floor_share) * out[i]
    vector_log(out, out, m)
    for i in range(m):
        jacobians[i] += t.log_determinant + t.fast * out[i]
    vector_exp(out, out, m)


cdef inline double bend(const Transport* t, double* point, double* bows) noexcept nogil:
    """Bend all but the coefficients, and return the Jacobian."""
    cdef double jacobian = 1
    cdef int j, c
    for j in range(t.n_bends):
        c = t.size - t.n_bends + j
        bows[j] = bow(point[c])
        jacobian *= 1 + t.bends[j * t.size + c] * point[c] / (bows[j] - bow(0) + 2)
        add_scaled(point + t.fast, bows[j], t.bends + j * t.size + t.fast, c + 1 - t.fast)
    return jacobian


cdef inline double unbend(const Transport* t, double* point) noexcept nogil:
    """Undo the bends of all the coordinates, and return their Jacobian."""
    cdef double jacobian = 1, skew, u, z, root
    cdef int j, c
    for j in range(t.n_bends - 1, -1, -1):
        c = t.size - t.n_bends + j
        skew = t.bends[j * t.size + c]
        u = point[c] + skew * (2 - bow(0))
        point[c] = z = (u - skew * sqrt(u * u + 4 * (1 - skew * skew))) / (1 - skew * skew)
        root = sqrt(4 + z * z)
        jacobian *= 1 + skew * z / root
        add_scaled(point, 2 - bow(0) - root, t.bends + j * t.size, c)
    return jacobian


cdef inline const double* direction(const Transport* t, int tail) noexcept nogil:
    return t.tail_directions + tail * t.fast


cdef inline double stretch(double z, double df) noexcept nogil:
    return copysign(sqrt(df * expm1(z * z / df)), z)


cdef inline double unstretch(double x, double df) noexcept nogil:
    return copysign(sqrt(df * log1p(x * x / df)), x)


cdef inline double log_stretch(double z, double x, double df) noexcept nogil:
    return z * z / df + log(z / x) if fabs(z) > NEAR_ZERO else 0
