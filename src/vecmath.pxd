cdef extern from "vecmath/kernels.h" nogil:
    enum:
        PIECE_TERMS "RX_PIECE_TERMS"
        CELL_BITS "RX_CELL_BITS"

    ctypedef struct Pieces "rx_pieces":
        const double* edges
        const double* coefficients
        const int* first_piece
        double lowest, highest

    # In every kernel `out` may be an input, and z stands for |x * factor|.
    ctypedef struct Kernels "rx_kernels":
        const char* name
        void (*log)(const double* x, double* out, Py_ssize_t n) noexcept nogil
        void (*exp)(const double* x, double* out, Py_ssize_t n) noexcept nogil
        void (*expm1)(const double* x, double* out, Py_ssize_t n) noexcept nogil
        void (*affine)(const double* x, double slope, double shift, double* out, Py_ssize_t n) noexcept nogil
        # x + y * slope + shift
        void (*combine)(
            const double* x, const double* y, double slope, double shift, double* out, Py_ssize_t n
        ) noexcept nogil
        # x * factor * y
        void (*multiply)(
            const double* x, const double* y, double factor, double* out, Py_ssize_t n
        ) noexcept nogil
        # min(x / y, most)
        void (*divide)(
            const double* x, const double* y, double most, double* out, Py_ssize_t n
        ) noexcept nogil
        void (*log_add_exp)(const double* x, const double* y, double* out, Py_ssize_t n) noexcept nogil
        # z, clipped. True if any was above `most`.
        bint (*distance)(
            const double* x, double factor, double least, double most, double* out, Py_ssize_t n
        ) noexcept nogil
        # z ** exponent
        void (*power)(
            const double* x, double factor, double exponent, double* out, Py_ssize_t n
        ) noexcept nogil
        # log(1 + z**2), with no overflow
        void (*log1p_square)(const double* x, double factor, double* out, Py_ssize_t n) noexcept nogil
        # top / (1 + z**2)
        void (*inverse1p_square)(
            const double* x, double factor, double top, double* out, Py_ssize_t n
        ) noexcept nogil
        # The sum of c[k] * (x * factor)**k. `terms` is a multiple of 4.
        void (*polynomial)(
            const double* c, int terms, const double* x, double factor, double* out, Py_ssize_t n
        ) noexcept nogil
        # For 0 <= x <= pieces.highest.
        void (*piecewise)(const Pieces* pieces, const double* x, double* out, Py_ssize_t n) noexcept nogil
        double (*sum)(const double* x, double factor, Py_ssize_t n) noexcept nogil
        double (*sum_abs)(const double* x, double factor, Py_ssize_t n) noexcept nogil
        double (*sum_square)(const double* x, double factor, Py_ssize_t n) noexcept nogil
        double (*sum_log1p_square)(const double* x, double factor, Py_ssize_t n) noexcept nogil
        # The sum of log(max(z, 1)).
        double (*sum_log_plus)(const double* x, double factor, Py_ssize_t n) noexcept nogil

# The widest kernels that this processor runs, chosen at import.
cdef const Kernels* vector

# `out` may be `x`. Special values behave as in libm.
cdef void vector_log(const double* x, double* out, Py_ssize_t n) noexcept nogil
cdef void vector_exp(const double* x, double* out, Py_ssize_t n) noexcept nogil
