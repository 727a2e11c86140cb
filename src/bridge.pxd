from robust_ext._core.sampler cimport Sampler

# Set the sampler's log evidence and its error from its examined trace.
cdef int bridge(Sampler sampler) except -1 nogil
