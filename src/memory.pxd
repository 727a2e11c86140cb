cdef class Arena:
    cdef void** last

    cdef void* take(self, size_t size) except NULL nogil
    cdef double* doubles(self, Py_ssize_t count) except NULL nogil
    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL nogil
    cdef void* mark(self) noexcept nogil
    cdef void release(self, void* mark) noexcept nogil


# A block that the caller frees.
cdef double* allocate(Py_ssize_t count) except NULL nogil

# Resize a block that its owner frees, keeping its contents. It may begin as null.
cdef int grow(double** block, Py_ssize_t count) except -1 nogil


cdef inline double* start(array) except? NULL:
    """The first element of a C-contiguous float64 array that the caller keeps alive; NULL for None."""
    if array is None:
        return NULL
    if array.dtype.char != "d" or not array.flags.c_contiguous:
        raise TypeError("the core takes C-contiguous float64 arrays")
    return <double*><size_t>array.__array_interface__["data"][0]
