/* Logarithms and exponentials without branches, tables or integer conversions, so that loops over
   them vectorise on any instruction set. Each is within two units in the last place. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#define LN2_HIGH 0x1.62e42fee00000p-1 /* short, so that its multiples are exact */
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep0
#define ROUNDER 0x1.8p52 /* adding it rounds to an integer, left in the low bits */
#define ONE_BITS UINT64_C(0x3ff0000000000000)
#define ROOT_HALF_BITS UINT64_C(0x3fe6a09e667f3bcd)
#define MANTISSA UINT64_C(0x000fffffffffffff)

INLINE uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Both let a NaN in x through. */
INLINE double at_most(double x, double most) { return most < x ? most : x; }
INLINE double at_least(double x, double least) { return least > x ? least : x; }

/* log((x + lost) 2^-lift) for a normal x > 0, where `lost` is below its last place. */
INLINE double log_of_normal(double x, double lost, double lift) {
    uint64_t moved = bits_of(x) + (ONE_BITS - ROOT_HALF_BITS);
    double exponent = from_bits(moved >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023) - lift;
    double half_unit = from_bits(bits_of(INFINITY) - (moved & ~MANTISSA));
    double f = from_bits((moved & MANTISSA) + ROOT_HALF_BITS) - 1 + 0.5 * lost * half_unit;
    /* log(1 + f) = 2 atanh(s), and 2 s = f - s f */
    double s = f / (2 + f), q = s * s, q2 = q * q, q4 = q2 * q2;
    double low = 2. / 3 + q * (2. / 5) + q2 * (2. / 7 + q * (2. / 9));
    double high = 2. / 11 + q * (2. / 13) + q2 * (2. / 15 + q * (2. / 17));
    double series = q * (low + q4 * (high + q4 * (2. / 19 + q * (2. / 21))));
    return exponent * LN2_HIGH + (f - (s * (f - series) - exponent * LN2_LOW));
}

INLINE double log_of(double x) {
    double y = log_of_normal(x * (x < 0x1p-1022 ? 0x1p54 : 1), 0, x < 0x1p-1022 ? 54 : 0);
    y = x < INFINITY ? y : x;
    y = x == 0 ? -INFINITY : y;
    return x < 0 ? NAN : y;
}

/* For x >= 0. */
INLINE double log1p_of(double x) {
    double sum = 1 + x, y = log_of_normal(sum, x - (sum - 1), 0);
    return x < INFINITY ? y : x;
}

INLINE double two_to(double whole) { return from_bits((bits_of(whole + ROUNDER) << 52) + ONE_BITS); }
INLINE double nearest(double x) { return x + ROUNDER - ROUNDER; }

/* expm1(x - whole log 2), where that argument is at most log(2) / 2 in size. */
INLINE double reduced_expm1(double x, double whole) {
    double r = x - whole * LN2_HIGH - whole * LN2_LOW, r2 = r * r, r4 = r2 * r2;
    double low = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120));
    double middle = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880));
    double high = 1. / 3628800 + r * (1. / 39916800) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    return r + r2 * (low + r4 * (middle + r4 * high));
}

INLINE double exp_of(double x) {
    x = at_least(at_most(x, 710), -746);
    /* The power of two comes in halves, so that it can overflow or be subnormal. */
    double whole = nearest(x * LOG2_E), half = nearest(0.5 * whole);
    return (1 + reduced_expm1(x, whole)) * two_to(half) * two_to(whole - half);
}

INLINE double expm1_of(double x) {
    x = at_least(at_most(x, 710), -40);
    double whole = nearest(x * LOG2_E), half_power = two_to(whole - 1), small = reduced_expm1(x, whole);
    double large = 2 * (half_power * small + (half_power - 0.5));
    return whole == 0 ? small : large;
}

INLINE double log1p_square_of(double z) {
    z = fabs(z);
    return log1p_of(z * (z > 1e100 ? 1 : z)) * (z > 1e100 ? 2 : 1);
}
