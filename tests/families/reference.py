"""Every family written again from its published formula, in mpmath, with integrals to match."""

import functools
import math

import mpmath
import numpy as np

import robust_ext as rx

mp = mpmath.mp.clone()
mp.dps = 30


def student(df):
    return lambda z, k: -(mp.mpf(df) + k) / 2 * mp.log1p(z * z / df)


def exponential_power(delta):
    half = (1 + mp.mpf(delta)) / 2
    c = (mp.gamma(3 * half) / mp.gamma(half)) ** (1 / (2 * half))
    return lambda z, k: -c * z ** (1 / half)


def lower_gamma(s, x):
    return mp.gamma(s) if x > 200 + 3 * s else mp.gammainc(s, 0, x)


def ramsay_novick(a, b, limit):
    s = 2 / mp.mpf(b)

    def log_g(z, k):
        eta = lower_gamma(s, a * min(z, mp.mpf(limit)) ** b) / (b * mp.mpf(a) ** s)
        return -eta - (k + 1) * mp.log(max(z / limit, 1))

    return log_g


def extended_power(c, lam):
    def log_g(z, k):
        log_v = mp.log1p(z * z / (c - 1))
        return -mp.mpf(c) / 2 * (mp.expm1(lam * log_v) / lam if lam else log_v)

    return log_g


@functools.cache
def log_pareto_join(rho, k):
    from scipy import stats

    half = mp.mpf(k) / 2
    tau = mp.findroot(
        lambda t: mp.gammainc(half, 0, t * t / 2, regularized=True) - rho, stats.chi.ppf(rho, k)
    )
    density = tau**k * mp.exp(-tau * tau / 2) / (2 ** (half - 1) * mp.gamma(half))
    return tau, density * mp.log(tau) / (1 - mp.mpf(rho))


def log_pareto(rho):
    def log_g(z, k):
        tau, lam = log_pareto_join(rho, k)
        if z <= tau:
            return -z * z / 2
        return -tau * tau / 2 + k * mp.log(tau / z) + (lam + 1) * mp.log(mp.log(tau) / mp.log(z))

    return log_g


def contaminated(eps, ratio):
    def log_g(z, k):
        narrow = (1 - mp.mpf(eps)) * mp.exp(-min(z * z / 2 * (1 - 1 / mp.mpf(ratio)), 1e4))
        return -z * z / (2 * ratio) + mp.log(narrow + eps * mp.mpf(ratio) ** (-mp.mpf(k) / 2))

    return log_g


def slash(df):
    def log_g(z, k):
        s, u = df + mp.mpf(k) / 2, z * z / 2
        return mp.log(s * lower_gamma(s, u) / u**s) if z else mp.zero

    return log_g


def huber(u):
    z = math.sqrt(2 * u)
    return -u if z < 1.345 else 1.345 * (1.345 / 2 - z)


class Case:
    """A family beside its log generator, as a function of the distance z and the dimension k."""

    def __init__(self, family, log_g, kink=lambda k: None, dims=(1, 3, 100), digits=12):
        self.family, self.log_g, self.kink, self.dims = family, log_g, kink, dims
        self.tolerance = 10.0**-digits
        self.log_mass = functools.cache(self._log_mass)

    def __repr__(self):
        return repr(self.family)

    def log_integral(self, k, start, direction, power=0):
        """Of z^(k - 1 + power) g(z) from `start`, up or down, in nearly log-linear panels."""

        def f(w):
            return (k + power) * w + self.log_g(mp.exp(w), k)

        w = mp.log(start)
        top, points = f(w), [w]
        step = 1 / (3 * mp.sqrt(k) + abs(mp.diff(f, w)))
        if step < 1e-12:
            return top + mp.log(step)
        kink = mp.log(self.kink(k)) if self.kink(k) else w
        value = top
        while value + mp.log(step) > top - 40 or direction * (kink - points[-1]) > 0:
            middle, end = (f(points[-1] + direction * step * share) for share in (0.5, 1))
            bent = abs(value + end - 2 * middle) > 0.5 or abs(end - value) > 20
            if bent and max(value, middle, end) > top - 40:
                step /= 2
                continue
            points.append(points[-1] + direction * step)
            value, top, step = end, max(top, end), 2 * step
        points = sorted({*points, kink} if direction * (kink - w) > 0 else points)
        area = mp.quad(lambda w: mp.exp(f(w) - top), points, method="gauss-legendre", maxdegree=4)
        return top + mp.log(area)

    def _log_mass(self, k, power=0):
        return mp.log(sum(mp.exp(self.log_integral(k, mp.sqrt(k), way, power)) for way in (-1, 1)))

    def log_constant(self, k):
        half = mp.mpf(k) / 2
        return mp.loggamma(half) - mp.log(2) - half * mp.log(mp.pi) - self.log_mass(k)

    def log_density(self, z, k=1):
        return float(self.log_constant(k) + self.log_g(mp.mpf(z), k))

    def log_sf(self, x):
        return self.log_constant(1) + self.log_integral(1, mp.mpf(x), 1)


def cases():
    def custom_t(u):
        return -2.5 * np.log1p(u / 2)

    return [
        Case(rx.Normal(), lambda z, k: -z * z / 2),
        Case(rx.StudentT(0.5), student(0.5)),
        Case(rx.StudentT(4), student(4)),
        Case(rx.StudentT(1e20), student(1e20), dims=(1, 3)),
        Case(rx.Cauchy(), student(1), dims=(1, 2)),
        Case(rx.Laplace(), lambda z, k: -z),
        Case(rx.Logistic(), lambda z, k: -z - 2 * mp.log1p(mp.exp(-min(z, 1e4)))),
        Case(rx.ExponentialPower(0.5), exponential_power(0.5)),
        Case(rx.ExponentialPower(-0.6), exponential_power(-0.6), dims=(1, 2)),
        Case(rx.RamsayNovick(0.3, 1), ramsay_novick(0.3, 1, 50), lambda k: 50, dims=(1,)),
        Case(rx.RamsayNovick(0.05, 2), ramsay_novick(0.05, 2, 50), lambda k: 50, dims=(1,)),
        Case(rx.RamsayNovick(0.1, 1.4, limit=12), ramsay_novick(0.1, 1.4, 12), lambda k: 12),
        Case(rx.ExtendedPower(8, 0), extended_power(8, 0), dims=(1, 3)),
        Case(rx.ExtendedPower(3, 0.2), extended_power(3, 0.2)),
        Case(rx.ExtendedPower(1.5, 1.5), extended_power(1.5, 1.5), dims=(1, 2)),
        Case(rx.LogPareto(0.95), log_pareto(0.95), lambda k: log_pareto_join(0.95, k)[0]),
        Case(rx.ContaminatedNormal(0.1, 9), contaminated(0.1, 9)),
        Case(rx.Slash(0.5), slash(0.5), dims=(1, 2)),
        Case(rx.Slash(3), slash(3)),
        Case(rx.Custom(custom_t), lambda z, k: student(4)(z, 1), dims=(1, 3)),
        Case(
            rx.Custom(huber),
            lambda z, k: -z * z / 2 if z < 1.345 else 1.345 * (1.345 / 2 - z),
            lambda k: 1.345,
            digits=10,
        ),
    ]


CASES = cases()
