"""Fits the proposal to weighted draws (Cappé et al., 2008; Raftery and Bao, 2010).

Each moment is estimated in the component's own z, and shrunk towards no change by the share of it that
noise explains (James and Stein, 1961). A frame that is already good is then not spoilt by a short sample.
"""

from libc.math cimport INFINITY, log, sqrt
from libc.stdlib cimport free

from robust_ext._core.linalg cimport (
    add_gram,
    add_scaled,
    clip,
    copy,
    dot,
    fill,
    reverse_cholesky,
    scale,
    times_upper,
)
from robust_ext._core.memory cimport allocate
from robust_ext._core.mixture cimport MOST_COMPONENTS, Component, Mixture, log_t_constant
from robust_ext._core.selection cimport largest
from robust_ext._core.transport cimport Transport, backward, width_at
from robust_ext._core.vecmath cimport vector_log

cdef double[7] DF_GRID = [3, 6, 12, 25, 60, 300, 1e4]
cdef double LEAST_WEIGHT = 0.02  # shared between the components, so that no mode is dropped

cdef struct Cloud:
    Py_ssize_t m
    double* z
    double* weights  # they sum to 1
    double* squares
    double* work  # 2 * m
    double effective


cdef int adapt(
    Mixture mixture, const double* theta, const double* weights, Py_ssize_t m, double efficiency
) except -1 nogil:
    cdef int d = mixture.size, count = mixture.count, c
    cdef double* shares = allocate(m * (d + count + 4) + d * (d + 2))
    cdef Cloud cloud
    cloud.weights = shares + m * count
    cloud.squares = cloud.weights + m
    cloud.work = cloud.squares + m
    cloud.z = cloud.work + 2 * m
    cdef double total = 0, mass
    cdef Py_ssize_t i
    for i in range(m):
        total += weights[i]
    mixture.log_density(theta, m, cloud.work, shares)
    try:
        for c in range(count):
            cloud.m, mass = 0, 0
            for i in range(m):
                if weights[i] * shares[i * count + c] > 1e-9 * total / m:
                    copy(cloud.z + cloud.m * d, theta + i * d, d)
                    cloud.weights[cloud.m] = weights[i] * shares[i * count + c]
                    mass += cloud.weights[cloud.m]
                    cloud.m += 1
            mixture.components[c].weight = mass / total + LEAST_WEIGHT / count
            if cloud.m < 4:
                continue
            scale(cloud.weights, 1 / mass, cloud.m)
            cloud.effective = efficiency / dot(cloud.weights, cloud.weights, cloud.m)
            if cloud.effective >= 3:
                fit_component(mixture.components + c, &cloud, cloud.z + m * d)
                mixture.refresh(mixture.components + c)
    finally:
        free(shares)
    mixture.normalise()
    return 0


cdef int cover(Mixture mixture, const double* point, double weight, double width) except -1 nogil:
    cdef double shares[MOST_COMPONENTS]
    cdef double unused
    cdef int d = mixture.size, i
    if mixture.count == MOST_COMPONENTS:
        return 0
    mixture.log_density(point, 1, &unused, shares)
    cdef Component* component = mixture.add(mixture.components + largest(shares, mixture.count))
    cdef Transport* t = &component.map
    mixture.refresh(component)
    copy(mixture.points, point, d)
    backward(t, mixture.points, 1, &unused, NULL, mixture.work)
    cdef double widening = width_at(t, mixture.points)
    for i in range(t.fast):
        scale(t.frame + i * d, widening, t.fast)
    scale(t.frame, width, d * d)
    scale(t.widening, width, d - t.fast)
    copy(t.centre, point, d)
    component.weight, component.df = weight, min(component.df, 12)
    mixture.refresh(component)
    mixture.normalise()
    return 0


cdef void fit_component(Component* component, Cloud* cloud, double* work) noexcept nogil:
    cdef Transport* t = &component.map
    cdef int d = t.size, fast = t.fast, slow = d - fast, j
    cdef double* mean = work
    cdef double* widening = mean + d
    cdef double* scatter = widening + d
    cdef double* z
    cdef double total = 0, spread, n = cloud.effective
    cdef Py_ssize_t i
    backward(t, cloud.z, cloud.m, cloud.work, NULL, cloud.work + cloud.m)
    for i in range(cloud.m):
        cloud.squares[i] = clip(dot(cloud.z + i * d, cloud.z + i * d, d), 0, 1e300)
        if not 0 < cloud.squares[i] < 1e300:
            fill(cloud.z + i * d, 0, d)
    if n > 30:
        component.df = best_df(cloud, d)
    spread = t_spread(cloud, component.df, d)

    fill(work, 0, d * (d + 2))
    for i in range(cloud.m):
        z = cloud.z + i * d
        cloud.weights[i] *= (component.df + d) / (component.df + cloud.squares[i] / spread)
        total += cloud.weights[i]
        add_scaled(mean, cloud.weights[i], z, d)
    scale(mean, 1 / total, d)
    shrink(mean, fast, fast * spread / n)
    shrink(mean + fast, slow, slow * spread / n)
    for i in range(cloud.m):
        z = cloud.z + i * d
        add_scaled(z, -1, mean, d)
        if fast:
            add_scaled(
                widening, cloud.weights[i] * min(dot(z, z, fast) / (fast * spread) - 1, 10) / (2 * total * spread),
                z + fast, slow,
            )
        scale(z, sqrt(cloud.weights[i] / total), d)
    shrink(widening, slow, slow / (n * max(fast, 1) * spread))
    add_gram(cloud.z, cloud.m, d, scatter)
    shrink_scatter(scatter, d, n)
    if not reverse_cholesky(scatter, d):
        return

    # The new map is the old one after z -> mean + scatter z, to first order in the widening.
    cdef double width = width_at(t, mean)
    for j in range(fast):
        scale(t.frame + j * d, width, fast)
    times_upper(mean, 1, d, t.frame, True)
    add_scaled(t.centre, 1, mean, d)
    times_upper(t.frame, d, d, scatter, False)
    t.floor_share = min(t.floor_share / width, 0.999)
    add_scaled(widening, 1, t.widening, slow)
    for j in range(slow):
        t.widening[j] = 0
        for i in range(j + 1):
            t.widening[j] += widening[i] * scatter[(fast + i) * d + fast + j]


cdef double t_spread(const Cloud* cloud, double df, int d) noexcept nogil:
    """The squared scale of a spherical t that fits the cloud."""
    cdef double spread = 1, above, below, weight
    cdef Py_ssize_t i
    cdef int _
    for _ in range(3):
        above = below = 0
        for i in range(cloud.m):
            weight = cloud.weights[i] / (df * spread + cloud.squares[i])
            above += weight * cloud.squares[i]
            below += weight
        spread = clip(above / (below * d), 1e-6, 1e6)
    return spread


cdef double best_df(const Cloud* cloud, int d) noexcept nogil:
    cdef double best = -INFINITY, chosen = DF_GRID[0], df, spread, value
    cdef Py_ssize_t i
    for df in DF_GRID:
        spread = t_spread(cloud, df, d)
        for i in range(cloud.m):
            cloud.work[i] = 1 + cloud.squares[i] / (df * spread)
        vector_log(cloud.work, cloud.work, cloud.m)
        value = (
            log_t_constant(df, d) - 0.5 * d * log(spread) - 0.5 * (df + d) * dot(cloud.work, cloud.weights, cloud.m)
        )
        if not value > best + 0.003:  # a tail too heavy costs little, and one too light a great deal
            break
        best, chosen = value, df
    return chosen


cdef void shrink(double* estimate, int size, double noise) noexcept nogil:
    scale(estimate, clip(1 - noise / dot(estimate, estimate, size), 0, 1), size)


cdef void shrink_scatter(double* scatter, int d, double n) noexcept nogil:
    """Towards a multiple of the identity (Ledoit and Wolf, 2004), and that multiple towards 1."""
    cdef double size = 0, departure = 0, kept
    cdef int i
    for i in range(d):
        size += scatter[i * d + i] / d
    for i in range(d):
        scale(scatter + i * d + i, 1 / size, d - i)
        scatter[i * d + i] -= 1
        departure += 2 * dot(scatter + i * d + i, scatter + i * d + i, d - i) - scatter[i * d + i] ** 2
    kept = clip(1 - d * (d + 1) / (n * departure), 0, n / (n + 2))
    size = size ** (n / (n + 2)) * (1 + 0.3 / d)  # importance weights do best with a little to spare
    scale(scatter, kept * size, d * d)
    for i in range(d):
        scatter[i * d + i] += size
