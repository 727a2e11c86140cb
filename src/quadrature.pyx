"""Globally adaptive Gauss-Kronrod quadrature (Kronrod 1965; Piessens and others 1983), in logarithms.

The integrand is also taken at each panel's ends and compared with what the nodes predict there. That
catches a kink, a cliff or a steep decay hiding between the last node and the end.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, exp, fabs, isnan, log

from robust_ext._core.vecmath cimport vector

cdef enum:
    NODES = 21
    POINTS = 24  # the nodes, the two ends, and padding to whole vectors
    MOST_PANELS = 300

cdef struct Panel:
    double low, high, value, error

cdef struct Sum:
    LogIntegrand integrand
    void* context
    double shift  # values and errors are in units of exp(shift)
    int count
    Panel[MOST_PANELS] panels

cdef double[POINTS] ABSCISSAS
cdef double[NODES] KRONROD, GAUSS, AT_HIGH_END


cdef set_rule():
    nodes = [
        0.995657163025808081, 0.973906528517171720, 0.930157491355708226, 0.865063366688984511,
        0.780817726586416897, 0.679409568299024406, 0.562757134668604683, 0.433395394129247191,
        0.294392862701460198, 0.148874338981631211, 0.0,
    ]
    kronrod = [
        0.0116946388673718743, 0.0325581623079647275, 0.0547558965743519960, 0.0750396748109199528,
        0.0931254545836976055, 0.109387158802297642, 0.123491976262065851, 0.134709217311473326,
        0.142775938577060081, 0.147739104901338491, 0.149445554002916906,
    ]
    gauss = [
        0.0, 0.0666713443086881376, 0.0, 0.149451349150580593, 0.0, 0.219086362515982044,
        0.0, 0.269266719309996355, 0.0, 0.295524224714752870, 0.0,
    ]
    for i in range(len(nodes)):
        ABSCISSAS[i], ABSCISSAS[NODES - 1 - i] = -nodes[i], nodes[i]
        KRONROD[i] = KRONROD[NODES - 1 - i] = kronrod[i]
        GAUSS[i] = GAUSS[NODES - 1 - i] = gauss[i]
    ABSCISSAS[NODES], ABSCISSAS[NODES + 1] = -1, 1
    for i in range(NODES):
        AT_HIGH_END[i] = 1
        for j in range(NODES):
            if j != i:
                AT_HIGH_END[i] *= (1 - ABSCISSAS[j]) / (ABSCISSAS[i] - ABSCISSAS[j])


set_rule()


cdef void measure(Sum* total, int index, double low, double high) noexcept nogil:
    cdef double[POINTS] x, f
    cdef double half = (high - low) / 2, top = total.shift, shrink
    cdef double kronrod = 0, gauss = 0, at_low = 0, at_high = 0, hidden
    cdef int i
    vector.affine(ABSCISSAS, half, low + half, x, POINTS)
    total.integrand(total.context, x, f, POINTS)
    for i in range(POINTS):
        top = max(top, f[i])
    if top > total.shift:
        shrink = exp(total.shift - top)
        for i in range(total.count):
            total.panels[i].value *= shrink
            total.panels[i].error *= shrink
        total.shift = top
    vector.affine(f, 1, -top if top > -INFINITY else 0, f, POINTS)
    vector.exp(f, f, POINTS)
    for i in range(NODES):
        kronrod += KRONROD[i] * f[i]
        gauss += GAUSS[i] * f[i]
        at_low += AT_HIGH_END[NODES - 1 - i] * f[i]
        at_high += AT_HIGH_END[i] * f[i]
    hidden = (1 + ABSCISSAS[0]) * (fabs(at_low - f[NODES]) + fabs(at_high - f[NODES + 1]))
    total.panels[index] = Panel(low, high, half * kronrod, half * (fabs(kronrod - gauss) + hidden))
    total.count = max(total.count, index + 1)


cdef Integral integrate(
    LogIntegrand integrand, void* context, const double* breaks, int count, double tolerance
) noexcept nogil:
    cdef Sum total
    cdef Panel split
    cdef double value, error
    cdef int i, worst
    total.integrand, total.context, total.shift, total.count = integrand, context, -INFINITY, 0
    for i in range(count - 1):
        measure(&total, i, breaks[i], breaks[i + 1])
    while True:
        value, error, worst = 0, 0, 0
        for i in range(total.count):
            value += total.panels[i].value
            error += total.panels[i].error
            if total.panels[i].error > total.panels[worst].error:
                worst = i
        if isnan(value):
            return Integral(NAN, INFINITY)
        if error == 0 and value == 0:
            return Integral(-INFINITY, 0)
        # A large logarithm is itself rounded, and no refinement can see through that.
        if error <= (tolerance + 4 * DBL_EPSILON * fabs(total.shift)) * value or total.count == MOST_PANELS:
            return Integral(total.shift + log(value), max(error / value, DBL_EPSILON))
        split = total.panels[worst]
        measure(&total, worst, split.low, (split.low + split.high) / 2)
        measure(&total, total.count, (split.low + split.high) / 2, split.high)
