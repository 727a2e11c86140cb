"""Fits the proposal to weighted draws (Cappé et al., 2008; Raftery and Bao, 2010).

Each moment is estimated in the component's own z, and shrunk towards no change by the share of it that
noise explains (James and Stein, 1961). A frame that is already good is then not spoilt by a short sample.
"""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdlib cimport free

from robust_ext._core.linalg cimport (
    add_gram,
    add_scaled,
    clip,
    copy,
    dot,
    fill,
    invert_upper,
    multiply,
    reverse_cholesky,
    scale,
    times_upper,
)
from robust_ext._core.memory cimport allocate
from robust_ext._core.mixture cimport MOST_COMPONENTS, Component, Mixture, log_t_constant, map_size
from robust_ext._core.selection cimport largest
from robust_ext._core.transport cimport MOST_BENDS, Transport, backward, bow, separation, width_at
from robust_ext._core.vecmath cimport vector_log

cdef double[7] DF_GRID = [3, 6, 12, 25, 60, 300, 1e4]
cdef double MOST_SKEW = 0.85  # at 1 the map would fold
cdef double LEAST_WEIGHT = 0.02  # shared between the components, so that no mode is dropped
cdef double CAUTION = 1.2  # on the noise, whose own estimate is rough

cdef struct Cloud:
    Py_ssize_t m
    double* theta
    double* given  # weights, which sum to 1
    double effective
    # Working memory, which a fit uses up.
    double* z
    double* weights
    double* squares
    double* work  # 5 * m


cdef int adapt(
    Mixture mixture, const double* theta, const double* weights, Py_ssize_t m, double efficiency
) except -1 nogil:
    cdef int d = mixture.size, count = mixture.count, c
    cdef double* shares = allocate(m * (2 * d + count + 8) + 2 * map_size(d))
    cdef Cloud cloud
    cloud.given = shares + m * count
    cloud.weights = cloud.given + m
    cloud.squares = cloud.weights + m
    cloud.work = cloud.squares + m
    cloud.theta = cloud.work + 5 * m
    cloud.z = cloud.theta + m * d
    cdef double total = 0, mass
    cdef Py_ssize_t i
    for i in range(m):
        total += weights[i]
    mixture.log_density(theta, m, cloud.work, shares)
    try:
        for c in range(count):
            cloud.m, mass = 0, 0
            for i in range(m):
                if weights[i] * shares[i * count + c] > 1e-3 * total / m:
                    copy(cloud.theta + cloud.m * d, theta + i * d, d)
                    cloud.given[cloud.m] = weights[i] * shares[i * count + c]
                    mass += cloud.given[cloud.m]
                    cloud.m += 1
            mixture.components[c].weight = mass / total + LEAST_WEIGHT / count
            if cloud.m < 4:
                continue
            scale(cloud.given, 1 / mass, cloud.m)
            cloud.effective = efficiency / dot(cloud.given, cloud.given, cloud.m)
            if cloud.effective >= 3:
                improve(mixture, mixture.components + c, &cloud, cloud.z + m * d)
    finally:
        free(shares)
    mixture.normalise()
    return 0


cdef int improve(Mixture mixture, Component* component, Cloud* cloud, double* work) except -1 nogil:
    """A fit is right only to first order, so a large one is repeated, and one that does harm is undone."""
    cdef int size = map_size(mixture.size), _
    cdef bint bending = True
    cdef double before = likelihood(component, cloud), after
    cdef Component saved
    for _ in range(3):
        saved = component[0]
        copy(work, component.map.centre, size)
        fit_component(component, cloud, bending, work + size)
        mixture.refresh(component)
        after = likelihood(component, cloud)
        if after > before - 0.05:
            if after < before + 0.3:
                break
            before = after
            continue
        component.df, component.map.floor_share = saved.df, saved.map.floor_share
        copy(component.map.centre, work, size)
        mixture.refresh(component)
        if not bending:
            break
        bending = False
        likelihood(component, cloud)
    return 0


cdef double likelihood(const Component* component, Cloud* cloud) noexcept nogil:
    """The cloud's mean log density. Sets its z, squares and weights."""
    cdef int d = component.map.size
    cdef double* terms = cloud.work + cloud.m
    cdef Py_ssize_t i
    copy(cloud.z, cloud.theta, cloud.m * d)
    copy(cloud.weights, cloud.given, cloud.m)
    backward(&component.map, cloud.z, cloud.m, cloud.work, NULL, terms)
    for i in range(cloud.m):
        cloud.squares[i] = dot(cloud.z + i * d, cloud.z + i * d, d)
        if not cloud.squares[i] + fabs(cloud.work[i]) < 1e100:
            fill(cloud.z + i * d, 0, d)
            cloud.squares[i], cloud.work[i] = 1e100, 0
        terms[i] = 1 + cloud.squares[i] / component.df
    vector_log(terms, terms, cloud.m)
    add_scaled(cloud.work, 0.5 * (component.df + d), terms, cloud.m)
    return log_t_constant(component.df, d) - dot(cloud.work, cloud.given, cloud.m)


cdef int cover(Mixture mixture, const double* point, double weight, double width) except -1 nogil:
    cdef double shares[MOST_COMPONENTS]
    cdef double unused
    cdef int d = mixture.size, i
    if mixture.count == MOST_COMPONENTS:
        return False
    mixture.log_density(point, 1, &unused, shares)
    cdef Component* component = mixture.add(mixture.components + largest(shares, mixture.count))
    cdef Transport* t = &component.map
    mixture.refresh(component)
    separation(point, t.centre, t.inverse, d, mixture.points)
    if t.fast > 10:  # there one point says little about where the coefficients lie
        fill(mixture.points, 0, t.fast)
    cdef double widening = width_at(t, mixture.points)
    times_upper(mixture.points, 1, d, t.frame, True)
    add_scaled(t.centre, 1, mixture.points, d)
    for i in range(t.fast):
        scale(t.frame + i * d, widening, t.fast)
    scale(t.frame, width, d * d)
    scale(t.widening, width, d - t.fast)
    fill(t.bends, 0, MOST_BENDS * d)
    component.weight, component.df = weight, min(component.df, max(12, 3 * d))
    mixture.refresh(component)
    mixture.normalise()
    return True


cdef void fit_component(Component* component, Cloud* cloud, bint bending, double* work) noexcept nogil:
    """Find what more the cloud needs to be standard in z, and fold that into the map to first order."""
    cdef Transport* t = &component.map
    cdef int d = t.size, fast = t.fast, slow = d - fast, j, c
    cdef double* mean = work
    cdef double* widening = mean + d
    cdef double* bends = widening + d
    cdef double* scatter = bends + MOST_BENDS * d
    cdef double total = 0, spread, n = cloud.effective
    cdef Py_ssize_t i
    if n > 30:
        component.df = best_df(cloud, d)
    spread = t_spread(cloud, component.df, d)
    for i in range(cloud.m):  # now as in the EM algorithm for a t
        cloud.weights[i] *= (component.df + d) / (component.df + cloud.squares[i] / spread)
        total += cloud.weights[i]
    scale(cloud.weights, 1 / total, cloud.m)

    fill(work, 0, map_size(d))
    multiply(False, False, 1, d, cloud.m, cloud.weights, cloud.m, cloud.z, d, 0, mean, d)
    shrink(mean, fast, fast * spread / n)
    shrink(mean + fast, slow, slow * spread / n)
    for i in range(cloud.m):
        add_scaled(cloud.z + i * d, -1, mean, d)
    for j in range(t.n_bends - 1 if bending else -1, -1, -1):
        straighten(cloud, d, fast, d - t.n_bends + j, spread, bends + j * d, t.bends + j * d)
    if fast and slow:
        find_widening(cloud, d, fast, spread, widening)
    for i in range(cloud.m):
        scale(cloud.z + i * d, sqrt(cloud.weights[i]), d)
    add_gram(cloud.z, cloud.m, d, scatter)
    shrink_scatter(scatter, d, n)
    if not reverse_cholesky(scatter, d):
        return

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
        for c in range(j + 1):
            t.widening[j] += widening[c] * scatter[(fast + c) * d + fast + j]
    for j in range(t.n_bends):
        c = d - t.n_bends + j
        scale(t.bends + j * d, 1 / width, fast)
        add_scaled(t.bends + j * d, 1, bends + j * d, c + 1)
        scale(t.bends + j * d, scatter[c * d + c], c + 1)
    invert_upper(scatter, d)
    times_upper(t.bends, t.n_bends, d, scatter, True)
    for j in range(t.n_bends):
        c = d - t.n_bends + j
        t.bends[j * d + c] = clip(t.bends[j * d + c], -MOST_SKEW, MOST_SKEW)


cdef void straighten(
    Cloud* cloud, int d, int fast, int along, double spread, double* bend, const double* old
) noexcept nogil:
    """Regress the earlier coordinates on this one's bow, match its own skewness, and take both out."""
    cdef double* bows = cloud.work
    cdef double* terms = bows + cloud.m
    cdef double square = 0, cube = 0, tilt = 0, level = 0, size = 0, z, noise, sd
    cdef Py_ssize_t i
    for i in range(cloud.m):
        square += cloud.weights[i] * cloud.z[i * d + along] ** 2
    sd = sqrt(square)
    if not sd > 0:
        return
    for i in range(cloud.m):
        z = cloud.z[i * d + along] / sd
        bows[i] = bow(z)
        level += cloud.weights[i] * bows[i]
        tilt += cloud.weights[i] * bows[i] * z
        cube += cloud.weights[i] * z * z * z
    for i in range(cloud.m):
        z = bows[i] - level - tilt * cloud.z[i * d + along] / sd
        terms[i] = cloud.weights[i] * z
        size += terms[i] * z
    multiply(False, False, 1, along, cloud.m, terms, cloud.m, cloud.z, d, 0, bend, along + 1)
    scale(bend, 1 / size, along)
    noise = spread / (cloud.effective * size)
    shrink(bend, fast, fast * noise)
    shrink(bend + fast, along - fast, (along - fast) * noise)
    bend[along] = cube / 1.15  # the skewness of z + s bow(z) is about 1.15 s
    shrink(bend + along, 1, 5 / cloud.effective)
    bend[along] = sd * (clip(bend[along] + old[along], -MOST_SKEW, MOST_SKEW) - old[along])
    for i in range(cloud.m):
        add_scaled(cloud.z + i * d, -bows[i], bend, along + 1)
    scale(bend, 1 / sd, along + 1)


cdef void find_widening(const Cloud* cloud, int d, int fast, double spread, double* widening) noexcept nogil:
    """How the coefficients' log spread grows with the other coordinates."""
    cdef Py_ssize_t i
    cdef const double* z
    for i in range(cloud.m):
        z = cloud.z + i * d
        cloud.work[i] = cloud.weights[i] * min(dot(z, z, fast) / (fast * spread) - 1, 10) / (2 * spread)
    multiply(
        False, False, 1, d - fast, cloud.m, cloud.work, cloud.m, cloud.z + fast, d, 0, widening, d - fast
    )
    shrink(widening, d - fast, (d - fast) / (cloud.effective * fast * spread))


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
        value = log_t_constant(df, d) - 0.5 * d * log(spread)
        value -= 0.5 * (df + d) * dot(cloud.work, cloud.weights, cloud.m)
        if not value > best + 0.003:  # a tail too heavy costs little, and one too light a great deal
            break
        best, chosen = value, df
    return chosen


cdef void shrink(double* estimate, int size, double noise) noexcept nogil:
    scale(estimate, clip(1 - CAUTION * noise / dot(estimate, estimate, size), 0, 1), size)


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
    kept = clip(1 - CAUTION * d * (d + 1) / (n * departure), 0, n / (n + 2))
    size = size ** (n / (n + 2)) * (1 + 0.3 / d)  # importance weights do best with a little to spare
    scale(scatter, kept * size, d * d)
    for i in range(d):
        scatter[i * d + i] += size
