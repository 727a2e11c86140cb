"""Working memory that can be taken without the GIL and cannot leak when an error unwinds."""

from libc.stdlib cimport calloc, free, realloc

cdef enum:
    ALIGNMENT = 64  # a cache line, and the widest vector


cdef class Arena:
    """Zeroed blocks that live until `release` or the arena's end. For one thread at a time."""

    def __dealloc__(self):
        while self.last != NULL:
            self.last = _free_block(self.last)

    cdef void* take(self, size_t size) except NULL nogil:
        cdef void** block = <void**>checked(calloc(size + 2 * ALIGNMENT, 1), size)
        block[0] = self.last
        self.last = block
        return <char*>block + 2 * ALIGNMENT - <size_t>block % ALIGNMENT

    cdef double* doubles(self, Py_ssize_t count) except NULL nogil:
        return <double*>self.take(count * sizeof(double))

    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL nogil:
        return <Py_ssize_t*>self.take(count * sizeof(Py_ssize_t))

    cdef void* mark(self) noexcept nogil:
        return self.last

    cdef void release(self, void* mark) noexcept nogil:
        """Free every block taken since `mark`."""
        while <void*>self.last != mark:
            self.last = _free_block(self.last)


cdef void** _free_block(void** block) noexcept nogil:
    cdef void** previous = <void**>block[0]
    free(block)
    return previous


cdef double* allocate(Py_ssize_t count) except NULL nogil:
    cdef double* block = NULL
    grow(&block, count)
    return block


cdef int grow(double** block, Py_ssize_t count) except -1 nogil:
    cdef size_t size = max(count, 1) * sizeof(double)
    block[0] = <double*>checked(realloc(block[0], size), size)
    return 0


cdef void* checked(void* block, size_t size) except NULL nogil:
    if block == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size:,} bytes of working memory")
    return block
