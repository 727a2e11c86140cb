/* The one source of the kernels, compiled once for each instruction set. Sums keep their own lanes,
   as a compiler may not reorder floating-point additions. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math") /* changes no value; lets a ?: become a blend */
#define EACH(i, n) _Pragma("GCC ivdep") for (ptrdiff_t i = 0; i < (n); i++)
#define EACH_LANE(j, n) _Pragma("GCC unroll 4") for (int j = 0; j < (n); j++)
#elif defined(__clang__)
#define EACH(i, n) \
    _Pragma("clang loop vectorize(assume_safety) interleave_count(1)") for (ptrdiff_t i = 0; i < (n); i++)
#define EACH_LANE(j, n) for (int j = 0; j < (n); j++)
#else
#define EACH(i, n) __pragma(loop(ivdep)) for (ptrdiff_t i = 0; i < (n); i++)
#define EACH_LANE(j, n) for (int j = 0; j < (n); j++)
#endif

#include "elementary.h"
#include "kernels.h"

enum { LANES = 16, RUN = 512 };

static void map_log(const double *x, double *out, ptrdiff_t n) { EACH(i, n) out[i] = log_of(x[i]); }
static void map_exp(const double *x, double *out, ptrdiff_t n) { EACH(i, n) out[i] = exp_of(x[i]); }
static void map_expm1(const double *x, double *out, ptrdiff_t n) { EACH(i, n) out[i] = expm1_of(x[i]); }

static void affine(const double *x, double slope, double shift, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = x[i] * slope + shift;
}

static void combine(const double *x, const double *y, double slope, double shift, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = x[i] + y[i] * slope + shift;
}

static void multiply(const double *x, const double *y, double factor, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = x[i] * factor * y[i];
}

static void divide(const double *x, const double *y, double most, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = at_most(x[i] / y[i], most);
}

static void log_add_exp(const double *x, const double *y, double *out, ptrdiff_t n) {
    double ratio[RUN];
    for (; n > 0; n -= RUN, x += RUN, y += RUN, out += RUN) {
        ptrdiff_t m = n < RUN ? n : RUN;
        EACH(i, m) ratio[i] = exp_of(x[i] == y[i] ? 0 : -fabs(x[i] - y[i]));
        EACH(i, m) out[i] = at_least(x[i], y[i]) + log1p_of(ratio[i]);
    }
}

static int distance(const double *x, double factor, double least, double most, double *out, ptrdiff_t n) {
    uint64_t cut = 0;
    EACH(i, n) {
        double z = fabs(x[i] * factor), kept = at_most(z, most);
        cut |= bits_of(z) ^ bits_of(kept);
        out[i] = at_least(kept, least);
    }
    return cut != 0;
}

static void power(const double *x, double factor, double exponent, double *out, ptrdiff_t n) {
    if (exponent == 0) {
        EACH(i, n) out[i] = x[i] == x[i] ? 1 : x[i];
    } else if (exponent == 1) {
        EACH(i, n) out[i] = fabs(x[i] * factor);
    } else if (exponent == 2) {
        EACH(i, n) out[i] = (x[i] * factor) * (x[i] * factor);
    } else { /* two short chains overlap better than one long one */
        EACH(i, n) out[i] = exponent * log_of(fabs(x[i] * factor));
        map_exp(out, out, n);
    }
}

static void log1p_square(const double *x, double factor, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = log1p_square_of(x[i] * factor);
}

static void inverse1p_square(const double *x, double factor, double top, double *out, ptrdiff_t n) {
    EACH(i, n) out[i] = top / (1 + (x[i] * factor) * (x[i] * factor));
}

/* Four interleaved Horner chains, which hide the latency even of a short call. */
static void polynomial(const double *c, int terms, const double *x, double factor, double *out, ptrdiff_t n) {
    for (; n > 0; n -= LANES, x += LANES, out += LANES) {
        ptrdiff_t m = n < LANES ? n : LANES;
        double t[LANES], t4[LANES], p0[LANES], p1[LANES], p2[LANES], p3[LANES];
        if (m == LANES) {
            EACH_LANE(j, LANES) t[j] = x[j] * factor;
        } else {
            EACH_LANE(j, LANES) t[j] = x[j < m ? j : 0] * factor;
        }
        EACH_LANE(j, LANES) {
            t4[j] = (t[j] * t[j]) * (t[j] * t[j]);
            p0[j] = c[terms - 4], p1[j] = c[terms - 3], p2[j] = c[terms - 2], p3[j] = c[terms - 1];
        }
        for (int k = terms - 8; k >= 0; k -= 4) {
            EACH_LANE(j, LANES) {
                p0[j] = p0[j] * t4[j] + c[k], p1[j] = p1[j] * t4[j] + c[k + 1];
                p2[j] = p2[j] * t4[j] + c[k + 2], p3[j] = p3[j] * t4[j] + c[k + 3];
            }
        }
        EACH_LANE(j, LANES) p0[j] += t[j] * (p1[j] + t[j] * (p2[j] + t[j] * p3[j]));
        if (m == LANES) {
            EACH_LANE(j, LANES) out[j] = p0[j];
        } else {
            EACH(j, m) out[j] = p0[j];
        }
    }
}

/* Positive floats compare as their bits do, which leaves the floating-point units to the polynomial. */
static void piecewise(const rx_pieces *pieces, const double *x, double *out, ptrdiff_t n) {
    const rx_pieces p = *pieces;
    const uint64_t lowest = bits_of(p.lowest), span = bits_of(p.highest) - lowest;
    for (ptrdiff_t i = 0; i < n; i++) {
        uint64_t z = bits_of(x[i]);
        ptrdiff_t piece = 0;
        if (z - lowest <= span) {
            piece = p.first_piece[(z - lowest) >> (52 - RX_CELL_BITS)];
            while (z > bits_of(p.edges[piece + 1])) piece++;
        }
        const double *c = p.coefficients + RX_PIECE_TERMS * piece;
        double t = x[i] - p.edges[piece], t2 = t * t;
        double low = c[0] + t * c[1] + t2 * (c[2] + t * c[3]);
        out[i] = low + t2 * t2 * (c[4] + t * c[5] + t2 * (c[6] + t * c[7]));
    }
}

INLINE double add(double a, double b) { return a + b; }
/* (1 + a)(1 + b) - 1, which keeps its digits when both are tiny. */
INLINE double compound(double a, double b) { return a * b + (a + b); }
INLINE double same(double z) { return z; }
INLINE double square(double z) { return z * z; }

/* Sets `total` to the `join` of term(x * factor): that of `lane`, for the first `whole`, and of `rest`. */
#define REDUCE(join, term)                                                               \
    double lane[LANES] = {0}, rest = 0, total;                                           \
    const ptrdiff_t whole = n - n % LANES;                                               \
    for (ptrdiff_t i = whole; i < n; i++) rest = join(rest, term(x[i] * factor));        \
    total = rest;                                                                        \
    if (whole) {                                                                         \
        double half[8], quarter[4];                                                      \
        for (ptrdiff_t i = 0; i < whole; i += LANES) {                                   \
            EACH_LANE(j, LANES) lane[j] = join(lane[j], term(x[i + j] * factor));        \
        }                                                                                \
        EACH_LANE(j, 8) half[j] = join(lane[j], lane[j + 8]);                            \
        EACH_LANE(j, 4) quarter[j] = join(half[j], half[j + 4]);                         \
        total = join(rest, join(join(quarter[0], quarter[2]), join(quarter[1], quarter[3]))); \
    }

static double sum(const double *x, double factor, ptrdiff_t n) {
    REDUCE(add, same)
    return total;
}

static double sum_abs(const double *x, double factor, ptrdiff_t n) {
    REDUCE(add, fabs)
    return total;
}

static double sum_square(const double *x, double factor, ptrdiff_t n) {
    REDUCE(add, square)
    return total;
}

/* Defines the sum of log1p(term). It takes one logarithm for a run; if that run's product overflows, one
   a lane; failing that, `log_term` of each. */
#define SUM_OF_LOGS(name, term, log_term)                                                  \
    static double name##_run(const double *x, double factor, ptrdiff_t n) {                \
        double logs[RUN];                                                                  \
        REDUCE(compound, term)                                                             \
        if (total < INFINITY) return log1p_of(total);                                      \
        EACH_LANE(j, LANES) logs[j] = log1p_of(lane[j]);                                   \
        total = sum(logs, 1, LANES) + log1p_of(rest);                                      \
        if (total < INFINITY) return total;                                                \
        EACH(i, n) logs[i] = log_term(x[i] * factor);                                      \
        return sum(logs, 1, n);                                                            \
    }                                                                                      \
    static double name(const double *x, double factor, ptrdiff_t n) {                      \
        double total = 0;                                                                  \
        for (; n > 0; n -= RUN, x += RUN) total += name##_run(x, factor, n < RUN ? n : RUN); \
        return total;                                                                      \
    }

INLINE double excess(double z) { return at_least(fabs(z), 1) - 1; }
INLINE double log_plus(double z) { return log1p_of(excess(z)); }

SUM_OF_LOGS(sum_log1p_square, square, log1p_square_of)
SUM_OF_LOGS(sum_log_plus, excess, log_plus)

const rx_kernels RX_TABLE = {
    RX_NAME, map_log, map_exp, map_expm1, affine, combine, multiply, divide, log_add_exp, distance, power,
    log1p_square, inverse1p_square, polynomial, piecewise, sum, sum_abs, sum_square, sum_log1p_square,
    sum_log_plus,
};
