/* The kernels for AVX-512. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "kernels.h"

#ifdef RX_DISPATCH
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq,avx512vl"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512dq,avx512vl")
#endif

#define RX_TABLE rx_avx512
#define RX_NAME "avx512"
#include "loops.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
