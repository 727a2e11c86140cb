/* The table of vector kernels. vecmath.pxd says what each one computes. */
#ifndef ROBUST_EXT_KERNELS_H
#define ROBUST_EXT_KERNELS_H

#include <stddef.h>

/* MSVC cannot choose an instruction set per function, so it builds the baseline alone. */
#if defined(__x86_64__) && defined(__GNUC__)
#define RX_DISPATCH 1
#endif

enum { RX_PIECE_TERMS = 8, RX_CELL_BITS = 6 };

typedef struct {
    const double *edges;        /* pieces + 1 of them, rising from 0 */
    const double *coefficients; /* RX_PIECE_TERMS a piece: powers of the distance from its left edge */
    const int *first_piece;     /* by cell; a cell is a number's exponent and leading RX_CELL_BITS bits */
    double lowest, highest;     /* the first cell starts at `lowest`; arguments stop at `highest` */
} rx_pieces;

typedef void (*rx_map)(const double *x, double *out, ptrdiff_t n);
typedef double (*rx_reduce)(const double *x, double factor, ptrdiff_t n);

typedef struct {
    const char *name;
    rx_map log, exp, expm1;
    void (*affine)(const double *x, double slope, double shift, double *out, ptrdiff_t n);
    void (*combine)(const double *x, const double *y, double slope, double shift, double *out, ptrdiff_t n);
    void (*multiply)(const double *x, const double *y, double factor, double *out, ptrdiff_t n);
    void (*divide)(const double *x, const double *y, double most, double *out, ptrdiff_t n);
    void (*log_add_exp)(const double *x, const double *y, double *out, ptrdiff_t n);
    int (*distance)(const double *x, double factor, double least, double most, double *out, ptrdiff_t n);
    void (*power)(const double *x, double factor, double exponent, double *out, ptrdiff_t n);
    void (*log1p_square)(const double *x, double factor, double *out, ptrdiff_t n);
    void (*inverse1p_square)(const double *x, double factor, double top, double *out, ptrdiff_t n);
    void (*polynomial)(const double *c, int terms, const double *x, double factor, double *out, ptrdiff_t n);
    void (*piecewise)(const rx_pieces *pieces, const double *x, double *out, ptrdiff_t n);
    rx_reduce sum, sum_abs, sum_square, sum_log1p_square, sum_log_plus;
} rx_kernels;

extern const rx_kernels rx_baseline, rx_avx2, rx_avx512;

/* The index-th table that this processor can run, narrowest first, or NULL past the last. */
const rx_kernels *rx_supported(int index);

#endif
