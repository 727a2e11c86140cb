/* The kernels for AVX2 and FMA. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "kernels.h"

#ifdef RX_DISPATCH
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define RX_TABLE rx_avx2
#define RX_NAME "avx2"
#include "loops.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
