from robust_ext._core.workers cimport Workers

cdef struct Diagnosis:
    double mean, sd, median, lower, upper  # the last two bound the central 95%
    double mcse_mean, ess_bulk, ess_tail, r_hat

# `draws` is C-ordered (chains, length, parameters); `out` has one entry per parameter.
# A parameter with a non-finite draw is all NaN; chains shorter than 4 give NaN from `mcse_mean` on.
# A constant one has the full ESS and an R-hat of NaN.
cdef int diagnose(
    const double* draws, Py_ssize_t chains, Py_ssize_t length, Py_ssize_t parameters,
    Diagnosis* out, Workers workers,
) except -1 nogil

# The effective size, for its mean, of one C-ordered (chains, length) series; NaN as above.
cdef double ess_mean(const double* series, Py_ssize_t chains, Py_ssize_t length) except -1 nogil
