/* The kernels for any processor, and the test for wider ones. */
#define RX_TABLE rx_baseline
#define RX_NAME "baseline"
#include "loops.h"

const rx_kernels *rx_supported(int index) {
    if (index == 0) return &rx_baseline;
#ifdef RX_DISPATCH
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return NULL;
    if (index == 1) return &rx_avx2;
    if (index == 2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &rx_avx512;
#endif
    return NULL;
}
