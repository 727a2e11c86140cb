"""The size and shape of the posterior around a summit."""

from libc.math cimport M_PI, exp, fabs, isfinite, log, sqrt

from robust_ext._core.climbing cimport SUMMIT, Climber
from robust_ext._core.linalg cimport (
    add_gram,
    add_scaled,
    clip,
    copy,
    dot,
    eigen,
    fill,
    log_determinant,
    reverse_cholesky,
    scale,
    times_upper,
)
from robust_ext._core.mixture cimport Component

cdef enum:
    POLISHES = 12
    MANY_COEFFICIENTS = 8
    SHELL_POINTS = 16


cdef double laplace_log_mass(Climber climber) noexcept nogil:
    return climber.height + log_determinant(climber.frame, climber.size) + 0.5 * climber.size * log(2 * M_PI)


cdef double measure(Climber climber, double* theta, double* shift) except? -1 nogil:
    match_curvature(climber, theta)
    if climber.parameters.n_coefficients < MANY_COEFFICIENTS:
        return laplace_log_mass(climber)
    return match_shell(climber, theta, shift)


cdef double match_shell(Climber climber, const double* theta, double* shift) except? -1 nogil:
    """With many coefficients the mass lies on a shell far from the summit, where the curvature is another.

    At the right width the mean of -z . gradient there is their number (Stein, 1981), and at the right
    centre the mean gradient is zero. The coefficients follow it only as far as it stands out from the noise.
    """
    cdef int d = climber.size, fast = climber.parameters.n_coefficients, i, j, _
    cdef double* z = climber.history
    cdef double* points = climber.probes
    cdef double* gradients = points + SHELL_POINTS * d
    cdef double* step = z + SHELL_POINTS * d
    cdef double heights[SHELL_POINTS]
    cdef double log_mass = laplace_log_mass(climber), pull, mean_height, noise
    cdef unsigned long long bits = 1
    fill(z, 0, SHELL_POINTS * d)
    for i in range(0, SHELL_POINTS, 2):
        for j in range(fast):
            bits = bits * 6364136223846793005ULL + 1442695040888963407ULL  # any well-mixed signs will do
            z[i * d + j] = 1 if bits >> 63 else -1
            z[(i + 1) * d + j] = -z[i * d + j]
    for _ in range(6):
        copy(points, z, SHELL_POINTS * d)
        times_upper(points, SHELL_POINTS, d, climber.frame, True)
        for i in range(SHELL_POINTS):
            add_scaled(points + i * d, 1, theta, d)
            add_scaled(points + i * d, 1, shift, d)
        climber.target.evaluate(points, SHELL_POINTS, heights, gradients)
        times_upper(gradients, SHELL_POINTS, d, climber.frame, False)
        pull = -dot(gradients, z, SHELL_POINTS * d) / (SHELL_POINTS * fast)
        mean_height = 0
        fill(step, 0, d)
        for i in range(SHELL_POINTS):
            mean_height += heights[i] / SHELL_POINTS
            add_scaled(step, 1.0 / SHELL_POINTS, gradients + i * d, d)
        noise = 0
        for i in range(0, SHELL_POINTS, 2):
            for j in range(fast):
                noise += (0.5 * (gradients[i * d + j] + gradients[(i + 1) * d + j]) - step[j]) ** 2
        noise /= SHELL_POINTS // 2 * (SHELL_POINTS // 2 - 1)
        scale(step, clip(1 - 2 * noise / dot(step, step, fast), 0, 1), fast)
        if not (pull > 0 and isfinite(mean_height + dot(step, step, d))):
            break
        log_mass = laplace_log_mass(climber) - climber.height + mean_height + 0.5 * fast
        if fabs(pull - 1) * sqrt(fast) < 0.1 and dot(step, step, d) < 0.003:
            break
        scale(step, 1 / max(1, sqrt(dot(step, step, d))), d)
        times_upper(step, 1, d, climber.frame, True)
        add_scaled(shift, 1, step, d)
        # The width must also follow the scale that has just moved.
        pull = clip(pull, 0.25, 4) ** -0.5 * scale_ratio(climber, theta, shift, step)
        for i in range(fast):
            scale(climber.frame + i * d, pull, fast)
    return log_mass


cdef double scale_ratio(
    Climber climber, const double* theta, const double* shift, double* step
) noexcept nogil:
    """The factor by which the last step, already in `shift`, widened the coefficients."""
    cdef int d = climber.size, j
    for j in range(d):
        step[d + j] = theta[j] + shift[j]
        step[j] = step[d + j] - step[j]
    return exp((climber.lift(step + d, NULL) - climber.lift(step, NULL)) / climber.parameters.n_coefficients)


cdef int match_curvature(Climber climber, double* theta) except -1 nogil:
    """Differences over a whole standard deviation see the width that matters, across any kink."""
    cdef int d = climber.size, i, j, turn
    cdef double* points = climber.probes
    cdef double* gradients = points + 2 * d * d
    cdef double* curvature = gradients + 2 * d * d
    cdef double* values = curvature + d * d
    cdef bint settled
    for turn in range(POLISHES):
        for i in range(d):
            for j in range(d):
                points[i * d + j] = theta[j] + climber.frame[j * d + i]
                points[(d + i) * d + j] = theta[j] - climber.frame[j * d + i]
        climber.target.evaluate(points, 2 * d, NULL, gradients)
        for i in range(2 * d):
            climber.lift(points + i * d, gradients + i * d)
        add_scaled(gradients + d * d, -1, gradients, d * d)
        gradients += d * d
        times_upper(gradients, d, d, climber.frame, False)
        settled = True
        for i in range(d):
            # A step that overshot into a wall or an overflow says only that it was too long.
            if not (gradients[i * d + i] < 50 and dot(gradients + i * d, gradients + i * d, d) < 1e6):
                settled = False
                for j in range(d):
                    climber.frame[j * d + i] *= 0.3
        for i in range(d):
            for j in range(d):
                curvature[i * d + j] = 0.25 * (gradients[i * d + j] + gradients[j * d + i])
        if settled:
            smooth(curvature, gradients, d, climber.parameters.n_coefficients)
        gradients -= d * d
        if not settled:
            continue
        if not eigen(curvature, d, values):
            break
        if values[0] < -0.05 and turn < 3 and leave_saddle(climber, theta, curvature, values):
            continue
        for i in range(d):
            settled = settled and 0.35 < values[i] < 2.5
            scale(curvature + i * d, 1 / sqrt(clip(values[i], 0.1, 30)), d)
        fill(points, 0, d * d)
        add_gram(curvature, d, d, points)
        if not reverse_cholesky(points, d):
            break
        times_upper(climber.frame, d, d, points, False)
        climber.target.workers.poll(<double>d * d * d)
        if settled:
            break
        climber.ascend(theta, None, NULL)
    return 0


cdef void smooth(double* curvature, const double* differences, int d, int fast) noexcept nogil:
    """Rows that cross a kink make the differences noisy, and their asymmetry shows by how much. Shrink the
    coefficients' curvature towards a multiple of the frame's by the share that this noise explains."""
    cdef double level = 0, noise = 0, departure = 0, kept
    cdef int i, j
    if fast < MANY_COEFFICIENTS:
        return
    for i in range(fast):
        level += curvature[i * d + i] / fast
        for j in range(i):
            noise += (0.25 * (differences[i * d + j] - differences[j * d + i])) ** 2
            departure += curvature[i * d + j] ** 2
    kept = clip(1 - 2 * noise / departure, 0, 1)
    for i in range(fast):
        scale(curvature + i * d, kept, fast)
        curvature[i * d + i] += (1 - kept) * level


cdef int leave_saddle(
    Climber climber, double* theta, const double* axes, const double* curvatures
) except -1 nogil:
    """As between two rows that disagree: step off along every way up, and climb. False if no higher."""
    cdef int d = climber.size, i
    cdef double* trial = climber.probes
    cdef double* saved = trial + d
    cdef double height = climber.height
    fill(trial, 0, d)
    for i in range(d):
        add_scaled(trial, (curvatures[i] < -0.05) / (1.0 + i), axes + i * d, d)
    times_upper(trial, 1, d, climber.frame, True)
    add_scaled(trial, 1, theta, d)
    copy(saved, climber.frame, d * d)
    if climber.climb(trial, None, NULL) == SUMMIT and (
        climber.height + climber.lift(trial, NULL) > height + climber.lift(theta, NULL) + 0.1
    ):
        copy(theta, trial, d)
    else:
        climber.set_frame(theta)
        copy(climber.frame, saved, d * d)
        climber.height = height
        return False
    return True


cdef void describe(Climber climber, const double* theta, Component* component) noexcept nogil:
    cdef int d = climber.size, fast = climber.parameters.n_coefficients, k = climber.parameters.n_scales, j
    cdef double share = 0
    copy(component.map.centre, theta, d)
    copy(component.map.frame, climber.frame, d * d)
    fill(component.map.widening, 0, d)
    climber.parameters.unpack(theta, climber.values, climber.values + d)
    for j in range(climber.parameters.first_scale, climber.parameters.first_shape):
        share += climber.parameters.low[j] / climber.values[j] / k
    component.map.floor_share = share = min(share, 0.999)
    cdef double* gradient = climber.history  # of the coefficients' log volume
    fill(gradient, 0, d)
    climber.lift(theta, gradient)
    times_upper(gradient, 1, d, climber.frame, False)
    if fast:
        add_scaled(component.map.widening, 1 / (fast * (1 - share)), gradient + fast, d - fast)
    component.df = clip(climber.rows.total - climber.rows.p, 3, 1e4)
